#include "trace/perf/task_events.h"

#include <algorithm>

#include "os/descriptor_limit.h"
#include "os/system_error.h"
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
  perf_event_attr attributes = rings_.common_attributes();
  attributes.config = software_event;
  // Plain users must ask for this, and a task clock counts kernel time regardless.
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.sample_type = kTaskSampleType;
  attributes.read_format |= kTaskReadFormat;
  return attributes;
}

TaskEvents::TaskEvents(Stream& stream)
    : stream_(stream),
      rings_(stream, {.most_bytes = kCpuRingBytes,
                      .largest_record_bytes = kLargestTaskRecordBytes,
                      .select = select_task_records()}) {}

// With -1, those of every task.
CpuRings::OpenEvents TaskEvents::task_records_of(pid_t tid) const {
  perf_event_attr attributes = attributes_of(PERF_COUNT_SW_DUMMY);
  attributes.task = attributes.comm = attributes.comm_exec = 1;
  attributes.inherit = tid != -1;
  return [=](int cpu, std::vector<UniqueFd>& events) {
    return events.emplace_back(open_event(attributes, tid, cpu)) ? 0 : errno;
  };
}

size_t TaskEvents::cover_online_cpus() { return rings_.cover_online(task_records_of(-1)); }

int TaskEvents::attach(pid_t tid, ThreadClock& clock) {
  // This event is not inherited, which matters beyond its count. When a parent and a child have just the same
  // events, the kernel swaps the two sets at a context switch. The child could then exit with the originals,
  // which write no record, and `inherit_stat` could swap our counts with those of another program's counters.
  UniqueFd own_clock = open_event(attributes_of(PERF_COUNT_SW_TASK_CLOCK), tid, -1);
  if (!own_clock) return errno;
  ClockRings clocks = map_clock_rings(tid);
  if (int error = rings_.add_everywhere(task_records_of(tid))) return error;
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
    for (int cpu : cpus_) {
      UniqueFd event = open_event(attributes, tid, cpu);
      if (!event) return {};
      bool is_last = rings.size() == kLastReportedCpu;
      std::shared_ptr<PerfRing> ring = PerfRing::map(
          event, {pages, kLargestTaskRecordBytes, rings_.counts_losses()}, select_cpu_times(is_last));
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
  size_t attached = rings_.writers_per_cpu();
  return (attached + threads) * (2 * cpus_.size() + 1) <= std::min(kMostDescriptors, descriptor_limit() / 4);
}

void TaskEvents::close_ended() {
  rings_.close_ended();
  std::erase_if(clock_rings_, [&](const ClockRings& rings) {
    if (!std::ranges::all_of(rings, &PerfRing::has_ended)) return false;
    for (const auto& ring : rings) stream_.remove(*ring);
    return true;
  });
}

}  // namespace isometer
