#include "proc/process_tree.h"

#include <atomic>

#include "proc/trace_library.h"

namespace isometer {
namespace {

const MetricSet kIoMetrics = metric_set({kReadBytes, kWriteBytes});
const MetricSet kMemoryMetrics = metric_set({kRssBytes, kPssBytes});
const MetricSet kWaitMetrics = metric_set({kWaitSeconds});
const MetricSet kSwitchMetrics = metric_set({kVoluntarySwitches, kInvoluntarySwitches});

// Each feed's programs run at every fork and exit on the host, so only so many trees get one.
constexpr int kMostFeeds = 16;
std::atomic<int> open_feeds = 0;

RegistryOptions registry_options(pid_t root, const ProcessTreeOptions& tree) {
  return {.root = root,
          .root_is_launcher = tree.root_is_launcher,
          .follows_children = tree.follows_children,
          .reads_io = (tree.metrics & kIoMetrics).any(),
          .reads_rss = tree.metrics[kRssBytes],
          .compares_memory = tree.follows_children && (tree.metrics & kMemoryMetrics).any(),
          .scans_host = tree.scans_host};
}

}  // namespace

void ProcessTree::Share::add(const Share& other, int sign) {
  used = sign > 0 ? used + other.used : used - other.used;
  for (int64_t Share::*field : {&Share::processes, &Share::threads, &Share::rss_pages, &Share::with_rss,
                                &Share::rss_failures, &Share::io_failures}) {
    this->*field += sign * other.*field;
  }
}

ProcessTree::ProcessTree(pid_t root, ProcessTreeOptions options)
    : options_(options), registry_(registry_options(root, options)) {}

ProcessTree::~ProcessTree() {
  if (uses_bpf()) open_feeds--;
}

void ProcessTree::try_bpf() {
  if (!options_.follows_children || registry_.members().size() < options_.bpf_from_processes) return;
  options_.bpf_from_processes = SIZE_MAX;
  FeedFailure failure;
  auto feed =
      ++open_feeds <= kMostFeeds ? open_process_feed({.kind = ProcessFeedOptions::kBpf}, failure) : nullptr;
  if (feed) return registry_.use(std::move(feed));
  open_feeds--;
}

int ProcessTree::read(Row& row, KeyedRows& children) {
  row.clear();
  if (is_reaped_) return ESRCH;
  ThreadTally& tally = registry_.thread_tally();
  tally.wants_switches = (options_.metrics & kSwitchMetrics).any();
  tally.wants_wait = options_.metrics[kWaitSeconds] && kernel_has_schedstat();
  tally.wants_rows = children.wants(Family::kThread);
  int error = registry_.read();
  for (const Member* member : registry_.changed()) {
    Share share = share_of(*member);
    total_.add(share, 1);
    total_.add(std::exchange(shares_[member], share), -1);
    if (member->is_final) shares_.erase(member);
  }
  is_reaped_ = error == ESRCH;
  if (error) return error;
  root_name_ = registry_.root()->sample.stat.name;
  if (Reason failure = registry_.pass().failure) {
    row.explain(options_.metrics, failure);
    children.fail(Family::kThread, failure);
    return 0;
  }
  fill(row);
  fill_from_threads(row, children);
  try_bpf();
  return 0;
}

int ProcessTree::list_threads(std::vector<pid_t>& threads) {
  Row row;
  KeyedRows no_children;
  if (int error = read(row, no_children)) return error;
  for (const Member& member : registry_.members()) {
    if (registry_.is_launcher(member) || member.live_threads() == 0) continue;
    int error = isometer::list_threads(member.pid(), threads);
    if (error && !means_gone(error)) return error;
    if (member.sample.stat.state == 'Z') std::erase(threads, member.pid());
  }
  return threads.empty() ? ESRCH : registry_.pass().failure.error;
}

ProcessTree::Share ProcessTree::share_of(const Member& member) {
  Share share;
  const ProcessSample& sample = member.sample;
  bool is_launcher = registry_.is_launcher(member);
  if (!is_launcher) share.used = member.own;
  if (options_.follows_children) {
    share.used += member.unseen;
  } else {
    for (Counter counter : {kBytesRead, kBytesWritten}) share.used[counter] += member.unseen[counter];
  }
  // Only root can open the io file of an exiting process. Its parent is about to inherit the counts.
  bool is_ending = member.end_ns || (sample.stat.is_exiting && sample.stat.state != 'Z');
  if (sample.io_error && (!is_ending || &member == registry_.root())) {
    share.io_failures = 1;
    io_error_ = sample.io_error;
  }
  if (is_launcher || member.live_threads() == 0) return share;
  share.processes = 1;
  share.threads = member.live_threads();
  if (member.shares_memory) return share;
  share.rss_pages = member.rss_pages.value_or(0);
  share.with_rss = member.rss_pages.has_value();
  share.rss_failures = member.rss_error != 0;
  if (member.rss_error) rss_error_ = member.rss_error;
  return share;
}

void ProcessTree::fill(Row& row) {
  const Counts& used = total_.used;
  cpu_split_.advance(used[kCpuNanos] / 1e9, used[kUserNanos], used[kSystemNanos]);
  row[kUserSeconds] = cpu_split_.user_seconds;
  row[kSystemSeconds] = cpu_split_.system_seconds;
  row[kProcesses] = total_.processes;
  row[kThreads] = total_.threads;
  row[kMinorFaults] = used[kMinorFaultCount];
  row[kMajorFaults] = used[kMajorFaultCount];
  has_exited_ = total_.processes == 0 && registry_.root()->live_threads() == 0;
  if (total_.with_rss && !total_.rss_failures) row[kRssBytes] = total_.rss_pages * kPageBytes;
  row.explain(metric_set({kRssBytes}), total_.rss_failures
                                           ? Reason(Reason::kProcessFile, rss_error_, "/proc/PID/statm")
                                           : Reason::kExited);
  if (registry_.options().reads_io && !total_.io_failures) {
    row[kReadBytes] = used[kBytesRead];
    row[kWriteBytes] = used[kBytesWritten];
  }
  row.explain(kIoMetrics, {Reason::kProcessFile, total_.io_failures ? io_error_ : 0, "/proc/PID/io"});
  if (options_.metrics[kPssBytes]) fill_pss(row);
}

void ProcessTree::fill_from_threads(Row& row, KeyedRows& children) {
  if (Reason failure = registry_.pass().threads_failure) {
    row.explain(kSwitchMetrics | kWaitMetrics, failure);
    return children.fail(Family::kThread, failure);
  }
  const ThreadTally& tally = registry_.thread_tally();
  if (tally.wants_switches) {
    row[kVoluntarySwitches] = tally.total.voluntary_switches;
    row[kInvoluntarySwitches] = tally.total.involuntary_switches;
  }
  if (tally.wants_wait) row[kWaitSeconds] = tally.total.wait_ns / 1e9;
  row.explain(kWaitMetrics, {Reason::kProcessFile, ENOENT, "/proc/PID/task/TID/schedstat"});
  if (!tally.wants_rows) return;
  for (Member& member : registry_.members()) {
    if (!registry_.is_launcher(member) && !member.end_ns) member.process.threads().add_rows(children);
  }
}

// A sleeping process is read too, because its share changes as others map and unmap its pages.
void ProcessTree::fill_pss(Row& row) {
  std::optional<int64_t> total;
  for (const Member& member : registry_.members()) {
    if (registry_.is_launcher(member) || member.shares_memory || member.live_threads() == 0) continue;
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
