#include "trace/bpf/followed.h"

#include <algorithm>
#include <span>
#include <utility>

#include "os/clock.h"
#include "trace/bpf/use.h"

namespace isometer::bpf {
namespace {

// A sleeper can lose memory, or its parent. Each is read in full this often, or once in this many calls.
constexpr int64_t kSleeperPeriodNs = 4 * kNanosPerSecond;
constexpr size_t kMostCallsPerSleeper = 64;

constexpr int kMostAttempts = 64;

// A release takes some tens of milliseconds, or up to ten seconds where RCU is lazy. A later one will not
// come.
constexpr int64_t kLongestReleaseNs = 15 * kNanosPerSecond;

}  // namespace

void Followed::add(const Identity& identity) {
  auto [entry, is_new] = index_by_pid_.try_emplace(identity.pid, slots_.size());
  if (is_new) {
    slots_.emplace_back();
    given_.emplace_back();
  } else if (slots_[entry->second].identity.key.start_ns >= identity.key.start_ns) {
    return;
  } else {
    note_reaped(slots_[entry->second].identity);
  }
  slots_[entry->second] = {identity, 0, 0, 0};
  given_[entry->second] = {};
}

void Followed::remove(const Identity& identity) {
  auto entry = index_by_pid_.find(identity.pid);
  if (entry == index_by_pid_.end() || slots_[entry->second].identity.key.start_ns != identity.key.start_ns)
    return;
  size_t index = entry->second;
  slots_[index] = slots_.back();
  given_[index] = given_.back();
  index_by_pid_[slots_[index].identity.pid] = index;
  index_by_pid_.erase(entry);
  slots_.pop_back();
  given_.pop_back();
}

bool Followed::is_replaced(const Identity& identity) const {
  auto entry = index_by_pid_.find(identity.pid);
  return entry != index_by_pid_.end() && slots_[entry->second].identity.key.start_ns > identity.key.start_ns;
}

void Followed::note_reaped(const Identity& identity) { reaped_.push_back({identity.key, now_ns()}); }

void Followed::mark_some_sleepers() {
  int64_t now = now_ns(), elapsed = std::min(now - std::exchange(last_read_ns_, now), kSleeperPeriodNs);
  size_t count = std::max<size_t>(slots_.size() * elapsed / kSleeperPeriodNs,
                                  (slots_.size() + kMostCallsPerSleeper - 1) / kMostCallsPerSleeper);
  for (; count > 0; count--) {
    if (next_sleeper_ >= slots_.size()) next_sleeper_ = 0;
    slots_[next_sleeper_++].leader = 0;
  }
}

void Followed::accept(size_t index, const Reading& reading) {
  Slot& slot = slots_[index];
  if (reading.outcome == kGone) return gone_.push_back(slot.identity);
  if (reading.outcome == kUnsettled) {
    slot.leader = 0;
    return unsettled_.push_back(index);
  }
  slot = {slot.identity, reading.leader, reading.runtime_ns, reading.tasks};
  Given given{reading.use.cpu_ns, reading.rss_pages, reading.threads, reading.parent};
  if (std::exchange(given_[index], given) == given) return;
  changed_.push_back({static_cast<pid_t>(slot.identity.pid), reading.parent, reading.uid, reading.threads,
                      reading.rss_pages, to_process_use(reading.use), static_cast<int64_t>(reading.tasks)});
}

size_t Followed::read_some(Programs& programs, size_t first, size_t count) {
  Shared& shared = programs.shared();
  count = std::min<size_t>(count, kSlotsPerRun);
  std::copy_n(&slots_[first], count, shared.slots);
  size_t done = programs.read(count);
  if (done == 0 || done > count) throw SystemError(EPROTO, "BPF_PROG_RUN");
  for (const Reading& reading : std::span(shared.readings, shared.reading_count))
    accept(first + reading.slot_index, reading);
  return done;
}

bool Followed::read(Programs& programs, ProcessFeed::Listener& listener) {
  mark_some_sleepers();
  unsettled_.clear();
  for (size_t first = 0; first < slots_.size();) first += read_some(programs, first, slots_.size() - first);
  for (int attempts = 1; attempts < kMostAttempts && !unsettled_.empty(); attempts++) {
    for (size_t index : std::exchange(unsettled_, {})) read_some(programs, index, 1);
  }
  for (const Identity& identity : gone_) {
    note_reaped(identity);
    remove(identity);
  }
  gone_.clear();
  for (; !reaped_.empty() && last_read_ns_ - reaped_.front().time_ns > kLongestReleaseNs; reaped_.pop_front())
    programs.forget(reaped_.front().key);
  // The listener comes last, because it may follow more processes.
  for (const ProcessReading& reading : changed_) listener.on_reading(reading);
  changed_.clear();
  return unsettled_.empty();
}

}  // namespace isometer::bpf
