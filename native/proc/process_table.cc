#include "proc/process_table.h"

#include "os/clock.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {
namespace {

// While a process's CPU clock stands still, its files are read once in 10 to 20 s. The interval depends on
// the pid, so that idle processes do not all fall due at once.
int64_t idle_refresh_ns(pid_t pid) { return (10 + pid % 11) * kNanosPerSecond; }

// A zombie and a kernel thread have none, which is no error.
int read_rss(Process& process, int64_t& pages) {
  ProcessMemory memory;
  int error = process.read_memory(memory);
  pages = memory.resident_pages;
  return error == ESRCH ? 0 : error;
}

}  // namespace

ProcessRecord read_process(pid_t pid) {
  Process process(pid);
  std::optional<int64_t> clock_ns = process.cpu_clock_ns();
  ProcessRecord record{.pid = pid, .error = ESRCH, .read_ns = now_ns(), .sample = {}};
  if (clock_ns) record.error = take_sample(process, *clock_ns, IoScope::kNone, record.sample);
  if (!record.error) record.error = read_rss(process, record.rss_pages);
  return record;
}

bool ProcessTable::has_lost_parent(const ProcessStat& stat) const {
  if (stat.parent == 0) return false;
  auto parent = by_pid_.find(stat.parent);
  return parent == by_pid_.end() || parent->second->record.sample.stat.live_threads() == 0;
}

bool ProcessTable::refresh(Entry& entry) {
  ProcessRecord& record = entry.record;
  std::optional<int64_t> clock_ns = entry.process.cpu_clock_ns();
  if (!clock_ns) return false;
  record.read_ns = now_ns();
  const ProcessStat& stat = record.sample.stat;
  bool is_asleep = *clock_ns == record.sample.clock_ns && stat.state != 'R';
  if (is_asleep && record.read_ns < entry.refresh_due_ns && !has_lost_parent(stat)) return true;
  entry.refresh_due_ns = record.read_ns + idle_refresh_ns(record.pid);
  entry.rss_is_stale = true;
  return take_sample(entry.process, *clock_ns, IoScope::kAll, record.sample) == 0 && !stat.is_being_reaped();
}

int ProcessTable::read(std::vector<ProcessRecord>& records) {
  entries_.remove_if([&](Entry& entry) { return !refresh(entry) && by_pid_.erase(entry.record.pid); });
  size_t survivors = entries_.size();
  int error = for_each_entry("/proc", [&](const char* name, bool) {
    std::optional<pid_t> pid = parse_integer<pid_t>(name);
    if (!pid || by_pid_.contains(*pid)) return;
    Entry& entry = entries_.emplace_back(*pid);
    if (refresh(entry)) {
      by_pid_[*pid] = &entry;
    } else {
      entries_.pop_back();
    }
  });
  if (entries_.size() > survivors) {
    entries_.sort([](const Entry& left, const Entry& right) {
      return left.record.sample.stat.start_ticks < right.record.sample.stat.start_ticks;
    });
    for (Entry& entry : entries_) {
      if (std::exchange(entry.is_new, false)) address_spaces_.add(entry.process, entry.record.sample.stat);
    }
  }
  for (const AddressSpaces::Sharer& sharer : address_spaces_.update()) {
    Entry& entry = *by_pid_[sharer.pid];
    entry.record.shares_memory = sharer.is_duplicate;
    entry.rss_is_stale = true;
  }
  records.reserve(entries_.size());
  for (Entry& entry : entries_) {
    if (entry.rss_is_stale) entry.rss_is_stale = read_rss(entry.process, entry.record.rss_pages) != 0;
    if (!entry.rss_is_stale) records.push_back(entry.record);
  }
  return error;
}

}  // namespace isometer
