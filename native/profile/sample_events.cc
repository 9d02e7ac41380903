#include "profile/sample_events.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <bit>

#include "os/descriptor_limit.h"
#include "os/system_error.h"
#include "perf/hotplug.h"
#include "proc/child_finder.h"
#include "reading/directory.h"
#include "trace/perf/task_files.h"
#include "unwind/unwinder.h"

namespace isometer {
namespace {

// A record's length has 16 bits. The kernel copies only as much as the stack holds, but takes this much room.
constexpr size_t kLargestRecordBytes = 64 << 10;
constexpr size_t kMostStackBytes = 62 << 10;
constexpr size_t kLeastSamplesInRing = 8;

// A quarter of a second of samples, unless that would lock too much of the machine's memory.
size_t ring_bytes_for(uint64_t rate_hz) {
  constexpr size_t kMostInAll = 128 << 20, kLeast = 512 << 10;
  size_t share = kMostInAll / std::max<size_t>(present_cpus().size(), 4);
  return std::max(std::min(std::bit_ceil(rate_hz * kLargestRecordBytes / 4), share), kLeast);
}

bool is_clock(const CounterSpec& event) {
  return event.type == PERF_TYPE_SOFTWARE && event.config[0] <= PERF_COUNT_SW_TASK_CLOCK;
}

// The tree's processes, each before its children.
std::vector<pid_t> list_tree(pid_t root) {
  ChildFinder finder(!kernel_lists_children());
  std::vector<pid_t> pids{root};
  for (size_t index = 0; index < pids.size(); index++) {
    Process process(pids[index]);
    if (ProcessStat stat; process.read_stat(stat) == 0) finder.find_children(process, stat, pids);
  }
  return pids;
}

}  // namespace

SampleEvents::SampleEvents(Stream& stream, const ProfilerOptions& options, SampleLayout& layout,
                           PerfRing::Select select)
    : rings_(stream, {.most_bytes = options.ring_bytes ? options.ring_bytes : ring_bytes_for(options.rate_hz),
                      .least_bytes = kLargestRecordBytes,
                      .largest_record_bytes = kLargestRecordBytes,
                      .wake_share = 0.25,
                      .select = std::move(select)}),
      encodings_(options.encodings.begin(), options.encodings.end()),
      rate_hz_(options.rate_hz),
      follows_tasks_(!options.roots.empty()),
      layout_(layout) {
  layout_.register_count = std::popcount(sampled_register_mask());
  setup_.weighs_by_count = !is_clock(encodings_.at(0));
  setup_.ring_bytes = rings_.ring_bytes();
  setup_.stack_bytes = std::min(kMostStackBytes, setup_.ring_bytes / kLeastSamplesInRing);
  setup_.samples_kernel = !(encodings_.at(0).flags & kExcludeKernel);
  for (const char* path : options.cgroups) {
    if (!cgroups_.emplace_back(open_directory(path))) throw SystemError(errno, "opening the cgroup");
  }
  if (follows_tasks_) {
    attach_trees(options);
  } else {
    hotplug_generation_ = hotplug_generation(0);
    cover_cpus();
  }
}

UniqueFd SampleEvents::open_one(const CounterSpec& encoding, pid_t target, int cpu, unsigned long flags) {
  perf_event_attr attributes = rings_.common_attributes();
  describe_event(encoding, attributes);
  attributes.freq = 1;
  attributes.sample_freq = rate_hz_;
  attributes.sample_type = kStackSampleType | (setup_.weighs_by_count ? PERF_SAMPLE_READ : 0);
  attributes.sample_regs_user = sampled_register_mask();
  attributes.sample_stack_user = setup_.stack_bytes;
  if (!setup_.samples_kernel) attributes.exclude_kernel = attributes.exclude_hv = 1;
  // Recent kernels ask for the right to see the kernel's stack, even of samples in user mode.
  attributes.exclude_callchain_kernel = attributes.exclude_kernel;
  attributes.exclude_callchain_user = 1;
  attributes.exclude_idle |= encoding.type == PERF_TYPE_SOFTWARE;
  attributes.mmap = attributes.mmap2 = attributes.task = attributes.comm = attributes.comm_exec = 1;
  attributes.inherit = follows_tasks_;
  if (!has_opened_) layout_.read_words = setup_.weighs_by_count ? 1 + rings_.counts_losses() : 0;
  UniqueFd event = open_event(attributes, target, cpu, flags);
  if (event || has_opened_ || !follows_tasks_) return event;

  // The first event settles what all do without. Before Linux 6.12, an inherited one cannot give its count.
  bool* given_up = errno == EACCES && encoding.flags & kUserModeWillDo ? &setup_.samples_kernel
                   : errno == EINVAL                                   ? &setup_.weighs_by_count
                                                                       : nullptr;
  if (!given_up || !std::exchange(*given_up, false)) return event;
  event = open_one(encoding, target, cpu, flags);
  *given_up = !event;
  return event;
}

// A hybrid CPU refuses each encoding on the cores of the other type.
int SampleEvents::open_on(pid_t target, int cpu, unsigned long flags, std::vector<UniqueFd>& events) {
  for (const CounterSpec& encoding : encodings_) {
    UniqueFd event = open_one(encoding, target, cpu, flags);
    if (!event) continue;
    has_opened_ = true;
    uint64_t id;
    if (follows_tasks_ && ioctl(event.get(), PERF_EVENT_IOC_ID, &id) == 0) attachments_[id] = {cpu, pass_};
    events.push_back(std::move(event));
    return 0;
  }
  return errno;
}

int SampleEvents::attach(pid_t tid) {
  return rings_.add_everywhere(
      [&](int cpu, std::vector<UniqueFd>& events) { return open_on(tid, cpu, 0, events); });
}

// A thread that has not been attached to yet can start another, so this looks again until it finds none.
void SampleEvents::attach_trees(const ProfilerOptions& options) {
  constexpr int kMostPasses = 4;
  std::unordered_set<pid_t> seen_threads, seen_processes;
  int first_error = 0;
  // Events that took every descriptor would leave none for the files that name their samples.
  std::vector<UniqueFd> reserved;
  while (reserved.size() < std::min<size_t>(descriptor_limit() / 8, 128))
    reserved.push_back(open_directory("/"));
  size_t succeeded = 0, known = -1;
  for (; pass_ < kMostPasses && std::exchange(known, seen_threads.size()) != seen_threads.size(); pass_++) {
    for (pid_t root : options.roots) {
      for (pid_t pid : list_tree(root)) {
        if (pid == root && options.roots_are_launchers) continue;
        if (seen_processes.insert(pid).second) followed_.push_back({pid, root});
        for (pid_t tid : list_threads(pid)) {
          if (!seen_threads.insert(tid).second) continue;
          int error = attach(tid);
          succeeded += !error;
          if (!error || error == ESRCH) continue;
          setup_.unfollowed_threads++;
          if (!first_error) first_error = error;
        }
      }
    }
  }
  if (succeeded == 0) throw SystemError(first_error ? first_error : ESRCH, "perf_event_open");
}

void SampleEvents::cover_cpus() {
  rings_.cover_online([&](int cpu, std::vector<UniqueFd>& events) {
    for (const UniqueFd& cgroup : cgroups_) {
      if (int error = open_on(cgroup.get(), cpu, PERF_FLAG_PID_CGROUP, events)) return error;
    }
    return cgroups_.empty() ? open_on(-1, cpu, 0, events) : 0;
  });
}

void SampleEvents::follow_hotplug() {
  if (follows_tasks_) return;
  uint64_t generation = hotplug_generation(kNanosPerSecond);
  if (std::exchange(hotplug_generation_, generation) == generation) return;
  try {
    cover_cpus();
  } catch (const SystemError&) {
    // The cgroup has been removed, so there is nothing to sample on the new CPU.
  }
}

void SampleEvents::note_same_thread(uint64_t writer, uint64_t other) {
  auto [one, two] = std::pair(attachments_[writer], attachments_[other]);
  if (one.cpu == two.cpu && one.pass != two.pass) redundant_.insert(one.pass > two.pass ? writer : other);
}

}  // namespace isometer
