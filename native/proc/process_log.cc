#include "proc/process_log.h"

#include <thread>

#include "spawn/users.h"

namespace isometer {
namespace {

// A batch that nobody takes stops growing at about this size.
constexpr size_t kMostBatchBytes = 128 << 20;
// A release that has not come this long after the exit seldom comes at all.
constexpr int64_t kLongestFinishNs = 100 * kNanosPerMilli;
constexpr auto kFinishStep = std::chrono::milliseconds(10);

}  // namespace

int ProcessLog::read() {
  int error = registry_.read();
  const ProcessRegistry::Pass& pass = registry_.pass();
  if (!opened_ns_) opened_ns_ = pass.now_ns;
  for (const Member* member : registry_.changed()) look_up_user(*member);

  std::lock_guard lock(mutex_);
  batch_.time_ns = pass.now_ns;
  if (pass.failure) batch_.failure = pass.failure;
  batch_.lost_records += registry_.lost_records() - std::exchange(lost_records_, registry_.lost_records());
  if (batch_bytes_ < kMostBatchBytes) {
    for (auto [id, member] : std::exchange(deferred_, {})) {
      if (!member->is_changed) note(*member, false);
    }
  }
  for (const Member* member : registry_.changed()) {
    // A row that has been begun is always ended. There are no more of those than were alive at one time.
    if (batch_bytes_ < kMostBatchBytes || (member->is_final && noted_.contains(member->id))) {
      note(*member, false);
    } else if (member->is_final) {
      batch_.lost_records++;
    } else {
      deferred_[member->id] = member;
    }
    if (member->is_final) deferred_.erase(member->id);
  }
  readings_++;
  if (pass.failure || std::ranges::any_of(registry_.changed(), &Member::rss_error)) failed_readings_++;
  if (pass.previous_ns) peak_rss_bytes_ = std::max(peak_rss_bytes_, rss_bytes_);
  return error;
}

int64_t ProcessLog::peak_rss_bytes() {
  std::lock_guard lock(mutex_);
  return failed_readings_ * 10 > readings_ ? kUnknown : peak_rss_bytes_;
}

void ProcessLog::finish() {
  int64_t began_ns = now_ns();
  auto is_awaited = [&](const Member& member) {
    return member.awaits_release && member.end_ns < began_ns && now_ns() < member.end_ns + kLongestFinishNs;
  };
  for (read(); std::ranges::any_of(registry_.departed(), is_awaited); read())
    std::this_thread::sleep_for(kFinishStep);
  std::lock_guard lock(mutex_);
  for (const Member& member : registry_.members()) note(member, true);
  for (const Member& member : registry_.departed()) {
    if (!member.is_final) note(member, true);
  }
}

ProcessLogBatch ProcessLog::take() {
  std::lock_guard lock(mutex_);
  batch_bytes_ = 0;
  batches_taken_++;
  ProcessLogBatch taken = std::exchange(batch_, {});
  batch_.time_ns = taken.time_ns;
  return taken;
}

// It goes through NSS, which can wait on the network, so the batch is not locked.
void ProcessLog::look_up_user(const Member& member) {
  int64_t uid = member.identity.uid;
  if (uid == kUnknown || users_.contains(uid)) return;
  std::optional<std::string> name = find_user_name(static_cast<uid_t>(uid));
  users_[uid] = name ? std::make_shared<const std::string>(*name) : nullptr;
}

void ProcessLog::note(const Member& member, bool is_closing) {
  if (registry_.is_launcher(member) || !member.start_ns) return;
  auto [entry, is_new] = noted_.try_emplace(member.id);
  Noted& noted = entry->second;
  note_span(member, noted, is_new);
  bool is_renamed = std::exchange(noted.identity_version, member.identity.version) != member.identity.version;
  bool is_last = member.is_final || is_closing;
  if (is_new || is_renamed || is_last) note_row(member, is_last);
  if (member.is_final) noted_.erase(entry);
}

void ProcessLog::note_span(const Member& member, Noted& noted, bool is_new) {
  const ProcessRegistry::Pass& pass = registry_.pass();
  ProcessLogSpan span;
  span.id = member.id;
  span.parent_id = member.parent && !registry_.is_launcher(*member.parent) ? member.parent->id : 0;
  // A process can be born, and can end, while a reading is being made.
  span.to_ns = std::max({member.end_ns ? member.end_ns : pass.now_ns, member.start_ns, noted.span.to_ns});
  span.from_ns =
      std::min(is_new ? member.start_ns : std::max(pass.previous_ns, noted.span.to_ns), span.to_ns);
  // What a process used before the watch began, or before it joined the cgroup, is in no span. /proc rounds
  // a start down to a tick.
  int64_t watched_since_ns = registry_.options().cgroup.empty() ? opened_ns_ : pass.previous_ns;
  bool was_found_late =
      member.found_ns > member.start_ns && member.start_ns < watched_since_ns - kNanosPerTick;
  if (is_new && (!pass.previous_ns || was_found_late)) {
    span.from_ns = span.to_ns;
    noted.own = member.own;
    noted.unseen = member.unseen;
    noted.awaits_io = !member.has_io;
    noted.awaits_exact_reaped = !member.has_exact_reaped;
  }
  // The feed can know more of a process's past than /proc told, and that is no gain.
  bool is_first_io = member.has_io && std::exchange(noted.awaits_io, false);
  if (is_first_io) {
    for (Counter counter : {kBytesRead, kBytesWritten}) {
      noted.own[counter] = member.own[counter];
      noted.unseen[counter] = member.unseen[counter];
    }
  }
  if (member.has_exact_reaped && std::exchange(noted.awaits_exact_reaped, false)) {
    int64_t gain_ns = member.unseen[kCpuNanos] - noted.unseen[kCpuNanos];
    noted.unseen[kCpuNanos] += std::clamp<int64_t>(gain_ns, 0, 2 * kNanosPerTick);
  }
  span.own = member.own - std::exchange(noted.own, member.own);
  span.unseen = member.unseen - std::exchange(noted.unseen, member.unseen);
  span.rss_bytes = member.end_ns || !member.rss_pages ? kUnknown : *member.rss_pages * kPageBytes;
  span.threads = member.live_threads();
  span.has_cpu = member.has_cpu();
  span.has_io = member.has_io && (!member.sample.io_error || member.end_ns || member.sample.stat.is_exiting);
  span.has_io &= !is_first_io;
  span.shares_memory = member.shares_memory && !member.end_ns;
  span.is_gone = member.is_gone;

  auto held = [](const ProcessLogSpan& in) {
    return in.shares_memory ? 0 : std::max<int64_t>(in.rss_bytes, 0);
  };
  rss_bytes_ += held(span) - held(noted.span);

  auto state_of = [](const ProcessLogSpan& of) {
    return std::tie(of.parent_id, of.rss_bytes, of.threads, of.has_io, of.shares_memory, of.is_gone);
  };
  if (!is_new && !span.own.any() && !span.unseen.any() && state_of(span) == state_of(noted.span)) return;
  // What is learned of a process after its end belongs to the last span in which it lived.
  if (!is_new && member.end_ns && span.to_ns == noted.span.to_ns) {
    span.from_ns = noted.span.from_ns;
    if (noted.span_batch == batches_taken_) {
      ProcessLogSpan& earlier = batch_.spans[noted.span_index];
      span.own += earlier.own;
      span.unseen += earlier.unseen;
      earlier = noted.span = span;
      return;
    }
  }
  noted.span = span;
  noted.span_index = batch_.spans.size();
  noted.span_batch = batches_taken_;
  batch_.spans.push_back(span);
  batch_bytes_ += sizeof span;
}

void ProcessLog::note_row(const Member& member, bool is_last) {
  bool is_launchers = registry_.options().root_is_launcher && member.first_parent_id == 1;
  auto user = users_.find(member.identity.uid);
  ProcessLogRow row;
  row.parent_id = is_launchers ? 0 : member.first_parent_id;
  row.pid = member.pid();
  row.parent_pid = member.first_parent_pid;
  row.name = member.sample.stat.name;
  row.identity = member.identity;
  row.user = user == users_.end() ? nullptr : user->second;
  row.start_ns = member.start_ns;
  row.end_ns = is_last && member.end_ns ? std::max(member.end_ns, member.start_ns) : 0;
  row.wait_status = member.wait_status;
  if (member.has_cpu()) row.cpu_ns = member.own[kCpuNanos];
  row.peak_rss_bytes = std::max(member.peak_rss_bytes, member.fed_peak_rss_bytes);
  if (member.has_io) {
    row.read_bytes = member.own[kBytesRead];
    row.write_bytes = member.own[kBytesWritten];
  }
  row.has_exact_cpu = member.has_exact_cpu;
  row.has_exact_peak = member.has_exact_peak;
  row.has_exact_io = member.has_exact_io;
  row.is_kernel_thread = member.sample.stat.is_kernel_thread;
  row.is_io_forbidden = member.sample.io_error && !member.sample.stat.is_exiting;
  row.has_left = member.has_left;
  bool is_first = batch_.rows.insert_or_assign(member.id, row).second;
  if (is_first) batch_bytes_ += sizeof row + (row.identity.arguments ? row.identity.arguments->size() : 0);
}

}  // namespace isometer
