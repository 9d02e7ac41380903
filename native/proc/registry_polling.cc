// How a registry reads its members from /proc.
#include "proc/registry.h"
#include "reading/prefetch.h"

namespace isometer {

IoScope ProcessRegistry::io_scope(const Member& member) const {
  if (!options_.reads_io) return IoScope::kNone;
  return is_launcher(member) ? IoScope::kReapedOnly : IoScope::kAll;
}

bool ProcessRegistry::needs_polling(const Member& member) const {
  // Most processes that are this young are about to end, and the feed then gives all their figures.
  bool is_newborn =
      !member.was_polled && !member.end_ns && member.found_ns > pass_.now_ns - options_.newborn_ns;
  if (is_newborn && member.is_followed && feed_->reports_release() && !pass_.distrusts_feed) return false;
  return !pass_.has_readings || pass_.distrusts_feed || !member.is_followed || member.must_poll ||
         (member.parent && member.parent->end_ns);
}

bool ProcessRegistry::is_unchanged(const Member& member, int64_t clock_ns) const {
  // Nothing changes of a zombie until it is reaped, or gets another parent.
  if (member.has_exact_cpu && clock_ns == member.sample.clock_ns && member.parent) {
    return !member.parent->is_changed && !member.parent->end_ns;
  }
  if (member.must_poll || !pass_.trusts_clocks || pass_.distrusts_feed) return false;
  if (clock_ns != member.sample.clock_ns || pass_.now_ns >= member.refresh_due_ns) return false;
  // A running process may be ahead of its clock.
  if (member.sample.stat.state == 'R') return false;
  // An orphan gets a new parent without running.
  if (member.parent)
    return !member.parent->end_ns && !(pass_.saw_exit && member.parent->sample.stat.is_exiting);
  return !pass_.saw_exit || !options_.root;
}

// Returns ESRCH if the member has gone.
int ProcessRegistry::read_sample(Member& member, int64_t clock_ns, ProcessSample& sample) {
  sample = member.sample;
  if (int error = isometer::take_sample(member.process, clock_ns, io_scope(member), sample)) return error;
  // Until its files are first read, nothing but its start ties a member that the feed gave to its pid.
  bool is_fed = !member.was_polled && member.start_ns;
  if (is_fed && monotonic_start_ns(sample.stat) > member.start_ns + kNanosPerTick) return ESRCH;
  if (!sample.stat.is_being_reaped()) return 0;
  pass_.conditions.saw_reaping_in_progress = true;
  return ESRCH;
}

void ProcessRegistry::take_sample(Member& member, const ProcessSample& sample) {
  const ProcessStat& stat = sample.stat;
  samples_++;
  bool is_new = !member.was_polled;
  bool may_have_run = !pass_.trusts_clocks || sample.clock_ns != member.sample.clock_ns || stat.state == 'R';
  bool must_retry = member.must_poll;
  if (stat.is_exiting && stat.state != member.sample.stat.state && !member.is_followed) pass_.saw_exit = true;

  // Until a process has reaped a child, all its I/O is its own. After that, only its threads' files tell.
  ProcessIo own_io = stat.has_reaped || is_launcher(member) ? ProcessIo{} : sample.io;
  bool has_more_io = sample.io.read_bytes > member.own[kBytesRead] + member.reaped[kBytesRead] ||
                     sample.io.write_bytes > member.own[kBytesWritten] + member.reaped[kBytesWritten];
  if (options_.reads_details && stat.has_reaped && has_more_io && !is_launcher(member)) {
    own_io = member.process.read_threads_io();
  }
  // One of the lost records may have been its exec.
  if (pass_.distrusts_feed && lost_records_ > 0) member.identity.doubt();
  member.take(sample, own_io);
  member.has_io |= options_.reads_io && !sample.io_error;
  if (!member.start_ns) member.start_ns = monotonic_start_ns(stat);
  if (!member.first_parent_pid) member.first_parent_pid = stat.parent;
  set_parent(member, stat.parent);
  note_change(member);
  if (stat.live_threads() == 0) {
    // The clock was read before the state, so it is known to be whole only from the second time.
    member.has_exact_cpu |= member.end_ns != 0;
    note_end(member, now_ns());
  }
  if (is_new && options_.compares_memory) address_spaces_.add(member.process, stat);

  // A zombie is reaped without running.
  member.must_poll = stat.is_exiting || member.end_ns;
  if (member.must_poll || !member.is_followed) has_members_to_poll_ = true;
  // Spread over the period by pid, so that idle processes do not all fall due at once.
  int64_t period = std::max<int64_t>(options_.idle_refresh_ns, 1);
  int64_t phase = period / 1024 * (member.pid() % 1024 * 633 % 1024);
  member.refresh_due_ns = pass_.now_ns + period - (pass_.now_ns + phase) % period;
  // The children of an idle parent are listed too. The range of recent pids misses a child whose pid was
  // chosen with clone3, or was handed out after pids wrapped.
  if (may_have_run || must_retry || member.has_had_children || pass_.distrusts_feed) expect_children(&member);
}

int ProcessRegistry::poll(Member& member) {
  std::optional<int64_t> clock_ns = member.process.cpu_clock_ns();
  if (!clock_ns) return ESRCH;
  if (is_unchanged(member, *clock_ns)) return 0;
  ProcessSample sample;
  int error = read_sample(member, *clock_ns, sample);
  if (!error) take_sample(member, sample);
  return error;
}

void ProcessRegistry::poll_or_depart(Member& member) {
  int error = poll(member);
  if (&member == root_) root_error_ = error;
  if (error == ESRCH) return depart(member);
  if (!error) return;
  pass_.failure = {Reason::kProcessFile, error, "/proc/PID/stat"};
  member.must_poll = has_members_to_poll_ = true;
}

void ProcessRegistry::poll_members() {
  if (!std::exchange(has_members_to_poll_, false) && pass_.has_readings && !pass_.distrusts_feed) return;
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = *next++;
    if (next != members_.end()) prefetch(&*next, Member::kPolledBytes);
    if (needs_polling(member)) poll_or_depart(member);
    if (!member.is_gone && (member.must_poll || !member.is_followed)) has_members_to_poll_ = true;
  }
}

std::optional<Counts> ProcessRegistry::read_reaped(Member& member) {
  ProcessSample sample;
  if (read_sample(member, member.sample.clock_ns, sample)) return std::nullopt;
  Counts reaped = reaped_counts(sample, member.own);
  if (sample.io_error) reaped[kBytesRead] = reaped[kBytesWritten] = INT64_MAX / 2;
  return reaped;
}

}  // namespace isometer
