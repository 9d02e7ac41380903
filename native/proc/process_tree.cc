#include "proc/process_tree.h"

#include <unistd.h>

#include <cerrno>

#include "reading/prefetch.h"

namespace isometer {
namespace {

// A CPU clock can lag by a scheduler tick, 10 ms at most, so it says too little about shorter intervals.
constexpr int64_t kShortestTrustedInterval = 20 * kNanosPerMilli;
constexpr const char* kStatFile = "/proc/PID/stat";

const int64_t kNanosPerTick = kNanosPerSecond / sysconf(_SC_CLK_TCK);
const int64_t kPageBytes = sysconf(_SC_PAGESIZE);
const MetricSet kIoMetrics = metric_set({kReadBytes, kWriteBytes});
const MetricSet kMemoryMetrics = metric_set({kRssBytes, kPssBytes});
const MetricSet kWaitMetrics = metric_set({kWaitSeconds});
const MetricSet kSwitchMetrics = metric_set({kVoluntarySwitches, kInvoluntarySwitches});

TreeCounts own_counts(const ProcessSample& sample) {
  const ProcessStat& stat = sample.stat;
  return {{sample.clock_ns, stat.user_ticks, stat.system_ticks, 0, 0, stat.minor_faults, stat.major_faults}};
}

// The kernel does not keep a process's I/O apart from its reaped children's, so all of it is here.
TreeCounts reaped_counts(const ProcessSample& sample) {
  const ProcessStat& stat = sample.stat;
  int64_t cpu_ns = (stat.reaped_user_ticks + stat.reaped_system_ticks) * kNanosPerTick;
  return {{cpu_ns, stat.reaped_user_ticks, stat.reaped_system_ticks, sample.io.read_bytes,
           sample.io.write_bytes, stat.reaped_minor_faults, stat.reaped_major_faults}};
}

// The most that a process can have reaped, since the kernel rounds the times down to ticks.
TreeCounts most_reaped_counts(const ProcessSample& sample) {
  TreeCounts counts = reaped_counts(sample);
  if (sample.stat.has_reaped) counts += {{2 * kNanosPerTick, 1, 1, 0, 0}};
  return counts;
}

}  // namespace

ProcessTree::ProcessTree(pid_t root, ProcessTreeOptions options)
    : options_(options), finder_(options.scans_host), address_spaces_([this](pid_t pid) {
        Member* member = find(pid);
        return member && !is_launcher(*member) ? &member->process : nullptr;
      }) {
  by_pid_[root] = &members_.emplace_back(root);
  root_error_ = members_.front().process.pin();
}

int ProcessTree::read(Row& row, KeyedRows& children) {
  row.clear();
  if (root_error_) return root_error_;
  int64_t previous_ns = std::exchange(pass_, {}).now_ns;
  pass_.now_ns = now_ns();
  pass_.trusts_clocks = pass_.now_ns - previous_ns >= kShortestTrustedInterval;
  thread_tally_.wants_switches = (options_.metrics & kSwitchMetrics).any();
  thread_tally_.wants_wait = options_.metrics[kWaitSeconds] && kernel_has_schedstat();
  thread_tally_.wants_rows = children.wants(Family::kThread);
  if (int error = refresh(members_.front())) {
    if (error == ESRCH) root_error_ = error;
    return error;
  }
  if (options_.follows_children) {
    refresh_descendants();
    if (!expecting_.empty() || pass_.saw_exit) adopt_newcomers();
    balance_ledger();
  }
  if (pass_.failure) {
    row.explain(options_.metrics, pass_.failure);
    children.fail(Family::kThread, pass_.failure);
    return 0;
  }
  fill(row);
  fill_from_threads(row, children);
  return 0;
}

int ProcessTree::list_threads(std::vector<pid_t>& threads) {
  Row row;
  KeyedRows no_children;
  if (int error = read(row, no_children)) return error;
  for (const Member& member : members_) {
    if (is_launcher(member) || member.sample.stat.live_threads() == 0) continue;
    int error = isometer::list_threads(member.process.pid(), threads);
    if (error && !means_gone(error)) return error;
    if (member.sample.stat.state == 'Z') std::erase(threads, member.process.pid());
  }
  return threads.empty() ? ESRCH : pass_.failure.error;
}

ProcessTree::Member* ProcessTree::find(pid_t pid) {
  auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second;
}

bool ProcessTree::is_launcher(const Member& member) const {
  return options_.root_is_launcher && &member == &members_.front();
}

IoScope ProcessTree::io_scope(const Member& member) const {
  if ((options_.metrics & kIoMetrics).none()) return IoScope::kNone;
  return is_launcher(member) ? IoScope::kReapedOnly : IoScope::kAll;
}

bool ProcessTree::is_unchanged(const Member& member, int64_t clock_ns) {
  const ProcessStat& stat = member.sample.stat;
  if (!pass_.trusts_clocks || clock_ns != member.sample.clock_ns || pass_.now_ns >= member.refresh_due_ns) {
    return false;
  }
  // A running process may be ahead of its clock, and a zombie is reaped without running.
  if (stat.state == 'R' || stat.is_exiting) return false;
  if (!pass_.saw_exit) return true;
  const Member* parent = find(stat.parent);
  return parent && !parent->sample.stat.is_exiting;
}

int ProcessTree::refresh(Member& member) {
  std::optional<int64_t> clock_ns = member.process.cpu_clock_ns();
  if (!clock_ns) return ESRCH;
  if (is_unchanged(member, *clock_ns)) return 0;

  ProcessSample sample = member.sample;
  if (int error = take_sample(member.process, *clock_ns, io_scope(member), sample)) return error;
  // A process that is being reaped counts as gone, but its totals may not have reached its parent yet.
  if (sample.stat.is_being_reaped()) {
    pass_.saw_reaping_in_progress = true;
    return ESRCH;
  }
  if (sample.stat.is_exiting && sample.stat.state != member.sample.stat.state) pass_.saw_exit = true;
  bool must_retry = member.refresh_due_ns == 0;
  bool may_have_run = !pass_.trusts_clocks || *clock_ns != member.sample.clock_ns || sample.stat.state == 'R';
  bool is_new = member.sample.stat.state == 0;
  member.sample = sample;
  member.was_refreshed = member.rss_is_stale = true;
  if (is_new && options_.follows_children && (options_.metrics & kMemoryMetrics).any()) {
    address_spaces_.add(member.process, sample.stat);
  }

  // Spread over the period by pid, so that idle processes do not all fall due at once.
  int64_t period = std::max<int64_t>(options_.idle_refresh_ns, 1);
  int64_t phase = period / 1024 * (member.process.pid() % 1024 * 633 % 1024);
  member.refresh_due_ns = pass_.now_ns + period - (pass_.now_ns + phase) % period;

  Member* parent = find(sample.stat.parent);
  member.has_foreign_parent = !parent;
  if (parent) parent->has_had_children = true;
  // The children of an idle parent are listed too. The range of recent pids misses a child whose pid was
  // chosen with clone3, or was handed out after pids wrapped.
  if (may_have_run || must_retry || member.has_had_children) expect_children(&member);
  return 0;
}

void ProcessTree::expect_children(Member* member) {
  if (!member || !options_.follows_children || std::exchange(member->may_have_new_children, true)) return;
  expecting_.push_back(member->process.pid());
}

// Looks up the parents of the host's newest processes, and notes those that are members. This saves listing
// all the children of a sleeping parent. Returns false if it cannot be done, or would cost more than that.
bool ProcessTree::expect_recent_births() {
  // The cost of asking for the recent pids, of trying one, and of reading its stat file. The unit is the cost
  // of one entry in a list of children.
  constexpr size_t kAskingCost = 64, kPidCost = 2, kStatCost = 24;
  if (members_.size() < kAskingCost) return false;
  std::optional<PidRange> recent = finder_.take_recent_pids();
  if (!recent || pass_.saw_exit || !pass_.trusts_clocks) return false;
  size_t cost = recent->size() * kPidCost;
  for (pid_t pid = recent->first; pid <= recent->last; pid++) {
    if (cost > members_.size()) return false;
    Process process(pid);
    if (find(pid) || !process.cpu_clock_ns()) continue;
    cost += kStatCost;
    ProcessStat stat;
    int error = process.read_stat(stat);
    if (error && error != ESRCH) return false;
    if (!error) expect_children(find(stat.parent));
  }
  return true;
}

void ProcessTree::refresh_descendants() {
  for (auto member = std::next(members_.begin()); member != members_.end();) {
    if (auto next = std::next(member); next != members_.end()) prefetch(&*next, sizeof *next);
    int error = refresh(*member);
    if (error != ESRCH) {
      if (error) pass_.failure = {Reason::kProcessFile, error, kStatFile};
      ++member;
      continue;
    }
    ledger_.record_exit(own_counts(member->sample), reaped_counts(member->sample),
                        member->has_foreign_parent);
    expect_children(find(member->sample.stat.parent));
    pass_.saw_exit = true;
    by_pid_.erase(member->process.pid());
    member = members_.erase(member);
  }
}

void ProcessTree::adopt(pid_t pid) {
  if (find(pid)) return;
  Member& member = members_.emplace_back(pid);
  int error = refresh(member);
  // An unrelated process may have taken the pid since it was listed.
  bool is_stranger =
      member.has_foreign_parent && member.sample.stat.session != members_.front().process.pid();
  if (error == ESRCH || is_stranger) return members_.pop_back();
  if (error) pass_.failure = {Reason::kProcessFile, error, kStatFile};
  by_pid_[pid] = &member;
}

void ProcessTree::adopt_newcomers() {
  auto adopt_candidates = [&](int error) {
    if (error) pass_.failure = {Reason::kProcessFile, error, "/proc/PID/task/TID/children"};
    for (pid_t pid : candidates_) adopt(pid);
    candidates_.clear();
    return error == 0;
  };
  finder_.start_reading();
  const Member& root = members_.front();
  bool leads_session = root.sample.stat.session == root.process.pid();
  if (leads_session && !options_.root_is_launcher) {
    adopt_candidates(finder_.find_orphans(root.sample.stat, candidates_));
  }
  bool knows_births = expect_recent_births();
  // The list grows during the loop, as new members and ancestors are added to it.
  for (size_t next = 0; next < expecting_.size(); next++) {
    Member* member = find(expecting_[next]);
    if (!member) continue;
    // This tells which of its threads can have new children.
    refresh_threads(*member);
    if (!adopt_candidates(finder_.find_children(member->process, member->sample.stat, candidates_))) {
      member->refresh_due_ns = 0;
    }
    // Even asleep, a process gains children when a descendant orphans one or clones with CLONE_PARENT.
    if (!knows_births) expect_children(find(member->sample.stat.parent));
  }
  for (pid_t pid : expecting_) {
    if (Member* member = find(pid)) member->may_have_new_children = false;
  }
  expecting_.clear();
}

void ProcessTree::balance_ledger() {
  TreeCounts reaped{};
  TreeCounts most_reaped{};
  for (const Member& member : members_) {
    reaped += reaped_counts(member.sample);
    most_reaped += most_reaped_counts(member.sample);
  }
  ledger_.record_reaped(reaped);
  if (ledger_.is_explained_by(most_reaped) || pass_.saw_reaping_in_progress) return;

  // The departed used more than the living have reaped. Either a process escaped, or a parent reaped a child
  // just after it was read. To tell which, read again with children before parents: totals only move from
  // child to parent, so that order misses none.
  most_reaped = {};
  for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
    ProcessSample sample = member->sample;
    if (member->has_had_children) {
      int error = take_sample(member->process, sample.clock_ns, io_scope(*member), sample);
      if (error || sample.stat.is_being_reaped()) return;
    }
    most_reaped += most_reaped_counts(sample);
    // What an unreadable process has reaped is unknown, so no I/O can be shown to have escaped.
    if (sample.io_error && member->has_had_children) {
      for (TreeCounter counter : {kBytesRead, kBytesWritten})
        most_reaped[counter] += ledger_.departed()[counter];
    }
  }
  ledger_.infer_escapes(most_reaped);
}

void ProcessTree::fill(Row& row) {
  TreeCounts total = ledger_.departed();
  int64_t processes = 0, threads = 0;
  std::optional<int64_t> rss_pages;
  int rss_error = 0;
  find_shared_memory();
  const ProcessSample& root = members_.front().sample;
  int io_error = root.io_error;
  if (!options_.follows_children) {
    total[kBytesRead] = root.io.read_bytes;
    total[kBytesWritten] = root.io.write_bytes;
  }
  for (Member& member : members_) {
    if (is_launcher(member)) continue;
    const ProcessSample& sample = member.sample;
    total += own_counts(sample);
    if (sample.stat.live_threads() == 0) continue;
    processes++;
    threads += sample.stat.live_threads();
    if (options_.metrics[kRssBytes] && !member.shares_memory) {
      if (int error = refresh_rss(member)) rss_error = error;
      if (member.rss_pages) rss_pages = rss_pages.value_or(0) + *member.rss_pages;
    }
    // Only root can open the io file of an exiting process. Its parent is about to inherit the counts.
    bool is_ending = sample.stat.is_exiting && sample.stat.state != 'Z';
    if (sample.io_error && !is_ending) io_error = sample.io_error;
  }

  cpu_split_.advance(total[kCpuNanos] / 1e9, total[kUserTicks], total[kSystemTicks]);
  row[kUserSeconds] = cpu_split_.user_seconds;
  row[kSystemSeconds] = cpu_split_.system_seconds;
  row[kProcesses] = processes;
  row[kThreads] = threads;
  row[kMinorFaults] = total[kMinorFaultCount];
  row[kMajorFaults] = total[kMajorFaultCount];
  has_exited_ = processes == 0 && root.stat.live_threads() == 0;
  if (rss_pages && !rss_error) row[kRssBytes] = *rss_pages * kPageBytes;
  row.explain(metric_set({kRssBytes}),
              rss_error ? Reason(Reason::kProcessFile, rss_error, "/proc/PID/statm") : Reason::kExited);
  if ((options_.metrics & kIoMetrics).any() && !io_error) {
    row[kReadBytes] = total[kBytesRead];
    row[kWriteBytes] = total[kBytesWritten];
  }
  row.explain(kIoMetrics, {Reason::kProcessFile, io_error, "/proc/PID/io"});
  if (options_.metrics[kPssBytes]) fill_pss(row);
}

void ProcessTree::find_shared_memory() {
  for (const AddressSpaces::Sharer& sharer : address_spaces_.update()) {
    Member& member = *find(sharer.pid);
    member.shares_memory = sharer.is_duplicate;
    // Another process can change its memory while it sleeps.
    member.rss_is_stale = true;
  }
}

int ProcessTree::refresh_rss(Member& member) {
  if (!member.rss_is_stale) return 0;
  ProcessMemory memory;
  int error = member.sample.stat.is_kernel_thread ? 0 : member.process.read_memory(memory);
  if (error && error != ESRCH) return error;
  member.rss_pages = error ? std::nullopt : std::optional(memory.resident_pages);
  member.rss_is_stale = false;
  return 0;
}

void ProcessTree::refresh_threads(Member& member) {
  if (!thread_tally_.wants_any() || !member.was_refreshed || is_launcher(member)) return;
  Reason failure =
      member.process.threads().refresh(member.sample.clock_ns, member.sample.stat, thread_tally_);
  if (failure) pass_.threads_failure = failure;
  member.was_refreshed = static_cast<bool>(failure);
}

void ProcessTree::fill_from_threads(Row& row, KeyedRows& children) {
  if (thread_tally_.wants_any()) {
    for (Member& member : members_) refresh_threads(member);
  }
  if (pass_.threads_failure) {
    row.explain(kSwitchMetrics | kWaitMetrics, pass_.threads_failure);
    return children.fail(Family::kThread, pass_.threads_failure);
  }
  const SchedulerCounts& total = thread_tally_.total;
  if (thread_tally_.wants_switches) {
    row[kVoluntarySwitches] = total.voluntary_switches;
    row[kInvoluntarySwitches] = total.involuntary_switches;
  }
  if (thread_tally_.wants_wait) row[kWaitSeconds] = total.wait_ns / 1e9;
  row.explain(kWaitMetrics, {Reason::kProcessFile, ENOENT, "/proc/PID/task/TID/schedstat"});
  if (!thread_tally_.wants_rows) return;
  for (Member& member : members_) {
    if (!is_launcher(member)) member.process.threads().add_rows(children);
  }
}

// A sleeping process is read too, because its share changes as others map and unmap its pages.
void ProcessTree::fill_pss(Row& row) {
  std::optional<int64_t> total;
  for (const Member& member : members_) {
    if (is_launcher(member) || member.shares_memory || member.sample.stat.live_threads() == 0) continue;
    int64_t bytes = 0;
    int error = member.process.read_pss(bytes);
    if (error == ESRCH) continue;
    if (error)
      return row.explain(metric_set({kPssBytes}), {Reason::kProcessFile, error, "/proc/PID/smaps_rollup"});
    total = total.value_or(0) + bytes;
  }
  if (total) row[kPssBytes] = *total;
  row.explain(metric_set({kPssBytes}), Reason::kNoMemory);
}

}  // namespace isometer
