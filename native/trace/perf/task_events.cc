#include "trace/perf/task_events.h"

#include <sys/syscall.h>

#include <algorithm>
#include <ctime>

#include "os/descriptor_limit.h"
#include "os/seccomp.h"
#include "os/system_error.h"
#include "perf/hotplug.h"
#include "trace/perf/task_record.h"

namespace isometer {
namespace {

// A process makes 160 bytes of records on the CPUs that it runs on, and 64 in each clock ring. By default,
// each user may lock 516 KiB for each CPU, and each process RLIMIT_MEMLOCK more.
constexpr size_t kCpuRingBytes = 256 << 10;
constexpr size_t kFirstClockRingBytes = 128 << 10;
constexpr size_t kClockRingBytes = 16 << 10;

constexpr rlim_t kMostDescriptors = 8192;

size_t pages_of(size_t bytes) { return std::max<size_t>(bytes / sysconf(_SC_PAGESIZE), 1); }

UniqueFd open_event(const perf_event_attr& attributes, pid_t tid, int cpu) {
  UniqueFd event(guarded_syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  if (event && static_cast<rlim_t>(event.get()) >= descriptor_ceiling()) {
    event.reset();
    errno = EMFILE;
  }
  return event;
}

perf_event_attr with_task_records(perf_event_attr attributes) {
  attributes.task = attributes.comm = attributes.comm_exec = 1;
  return attributes;
}

PerfRing::Select select_task_records() {
  return [filter = RepeatFilter()](Bytes bytes) mutable -> std::optional<int64_t> {
    std::optional<TaskRecord> record = parse_task_record(bytes);
    if (!record || filter.is_repeat(*record)) return {};
    return record->kernel_time_ns;
  };
}

// On a large machine, most are for CPUs on which the task never ran. The last says that no more will come.
PerfRing::Select select_cpu_times(bool is_last) {
  return [is_last](Bytes bytes) -> std::optional<int64_t> {
    std::optional<TaskRecord> record = parse_task_record(bytes);
    if (!record || (record->cpu_ns == 0 && !is_last)) return {};
    return record->kernel_time_ns;
  };
}

}  // namespace

int64_t ThreadClock::read_ns() const {
  int64_t values[3];
  return read(event_.get(), values, sizeof values) > 0 ? values[0] : 0;
}

perf_event_attr TaskEvents::attributes_of(uint64_t software_event) const {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = software_event;
  // Plain users must ask for this, and a task clock counts kernel time regardless.
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.sample_type = kTaskSampleType;
  attributes.read_format = kTaskReadFormat | (counts_losses_ ? kPerfFormatLost : 0);
  return attributes;
}

PerfRing::Layout TaskEvents::layout_of(size_t pages) const {
  return {pages, kLargestTaskRecordBytes, counts_losses_};
}

TaskEvents::TaskEvents(Stream& stream) : stream_(stream) {
  // A task's events can be opened on a CPU that is offline, and work once it comes online.
  for (int number : present_cpus()) cpus_.push_back({number});
  if (cpus_.empty()) throw SystemError(ENOENT, "/sys/devices/system/cpu/present");
  for (size_t pages = pages_of(kCpuRingBytes); !map_cpu_rings(pages); pages /= 2) {
    if (pages == 1) throw SystemError(EPERM, "mmap, within kernel.perf_event_mlock_kb and ulimit -l");
  }
  for (const Cpu& cpu : cpus_) stream_.add(cpu.ring);
}

// Each ring belongs to an idle event of our own process, so that it outlives the tasks that write to it.
// False if they would lock too much memory.
bool TaskEvents::map_cpu_rings(size_t pages) {
  for (Cpu& cpu : cpus_) cpu.ring = nullptr;
  for (Cpu& cpu : cpus_) {
    auto open_owner = [&] {
      perf_event_attr attributes = attributes_of(PERF_COUNT_SW_DUMMY);
      attributes.disabled = attributes.watermark = 1;
      attributes.wakeup_watermark = 1;
      return open_event(attributes, getpid(), cpu.number);
    };
    UniqueFd owner = open_owner();
    if (!owner && errno == EINVAL && std::exchange(counts_losses_, false)) owner = open_owner();
    if (!owner) throw SystemError(errno, "perf_event_open");
    cpu.ring = PerfRing::map(owner, layout_of(pages), select_task_records());
    if (cpu.ring) continue;
    if (errno != EPERM) throw SystemError(errno, "mmap");
    return false;
  }
  return true;
}

size_t TaskEvents::cover_online_cpus() {
  std::vector<int> online = online_cpus();
  if (online.empty()) throw SystemError(ENOENT, "/sys/devices/system/cpu/online");
  size_t added = 0;
  for (Cpu& cpu : cpus_) {
    bool is_online = std::ranges::binary_search(online, cpu.number);
    // The kernel stops such an event for good when its CPU goes offline.
    if (!is_online && std::exchange(cpu.is_covered, false)) cpu.ring->close_last_writer();
    if (!is_online || cpu.is_covered) continue;
    UniqueFd event = open_event(with_task_records(attributes_of(PERF_COUNT_SW_DUMMY)), -1, cpu.number);
    int error = event ? cpu.ring->add_writer(std::move(event)) : errno;
    if (error == ENODEV) continue;
    if (error) throw SystemError(error, "perf_event_open");
    cpu.is_covered = true;
    added++;
  }
  return added;
}

int TaskEvents::attach(pid_t tid, ThreadClock& clock) {
  // This event is not inherited, which matters beyond its count. When a parent and a child have just the same
  // events, the kernel swaps the two sets at a context switch. The child could then exit with the originals,
  // which write no record, and `inherit_stat` could swap our counts with those of another program's counters.
  UniqueFd own_clock = open_event(attributes_of(PERF_COUNT_SW_TASK_CLOCK), tid, -1);
  if (!own_clock) return errno;
  ClockRings clocks = map_clock_rings(tid);

  perf_event_attr attributes = with_task_records(attributes_of(PERF_COUNT_SW_DUMMY));
  attributes.inherit = 1;
  for (size_t index = 0; index < cpus_.size(); index++) {
    UniqueFd event = open_event(attributes, tid, cpus_[index].number);
    int error = event ? cpus_[index].ring->add_writer(std::move(event)) : errno;
    if (!error) continue;
    while (index-- > 0) cpus_[index].ring->close_last_writer();
    return error;
  }
  add_to_stream(std::move(clocks));
  clock = ThreadClock(std::move(own_clock));
  return 0;
}

// Has each descendant of this thread write, when it exits, the time that it ran on each CPU. There are none
// if that would lock too much memory. The kernel writes all those records from the CPU of the exit, and a
// ring is not safe for two CPUs at once. It does write one event's records one at a time, so each has its own
// ring.
TaskEvents::ClockRings TaskEvents::map_clock_rings(pid_t tid) {
  perf_event_attr attributes = attributes_of(PERF_COUNT_SW_TASK_CLOCK);
  // When the kernel swaps two tasks' events, it swaps the counts back by their places in two lists. A pinned
  // event is inherited first, so it has the same place in both even if a descendant is given more events.
  attributes.inherit = attributes.inherit_stat = attributes.pinned = 1;
  size_t most_pages = pages_of(clock_rings_.empty() ? kFirstClockRingBytes : kClockRingBytes);
  for (size_t pages = most_pages; pages > 0; pages /= 2) {
    ClockRings rings;
    for (const Cpu& cpu : cpus_) {
      UniqueFd event = open_event(attributes, tid, cpu.number);
      if (!event) return {};
      bool is_last = rings.size() == kLastReportedCpu;
      std::shared_ptr<PerfRing> ring = PerfRing::map(event, layout_of(pages), select_cpu_times(is_last));
      if (!ring) break;
      rings.push_back(std::move(ring));
    }
    if (rings.size() == cpus_.size()) return rings;
  }
  return {};
}

void TaskEvents::add_to_stream(ClockRings rings) {
  if (rings.empty()) return;
  try {
    for (size_t index = 0; index < rings.size(); index++) stream_.add(rings[index], index);
    clock_rings_.push_back(std::move(rings));
  } catch (const SystemError&) {
    // These tasks will have no CPU time, as when there is no memory for the rings.
    for (const auto& ring : rings) stream_.remove(*ring);
  }
}

bool TaskEvents::has_room_for(size_t threads) const {
  size_t attached = cpus_[0].ring->writer_count();
  return (attached + threads) * (2 * cpus_.size() + 1) <= std::min(kMostDescriptors, descriptor_limit() / 4);
}

void TaskEvents::close_ended() {
  for (const Cpu& cpu : cpus_) cpu.ring->close_ended_writers();
  std::erase_if(clock_rings_, [&](const ClockRings& rings) {
    if (!std::ranges::all_of(rings, &PerfRing::has_ended)) return false;
    for (const auto& ring : rings) stream_.remove(*ring);
    return true;
  });
}

}  // namespace isometer
