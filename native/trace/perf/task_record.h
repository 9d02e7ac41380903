#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <array>
#include <optional>

#include "stream/kernel_ring.h"

namespace isometer {

// What the events must ask for, with `sample_id_all`, for `parse_task_record` to understand their records.
constexpr uint64_t kTaskSampleType = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
constexpr uint64_t kTaskReadFormat = PERF_FORMAT_TOTAL_TIME_RUNNING;
constexpr size_t kLargestTaskRecordBytes = 64;

// The end of each record.
struct SampleId {
  pid_t pid, tid;
  int64_t time_ns;
  uint64_t writer;
};

// One of perf's records about a task, which is a thread. perf_event_open(2) describes them.
struct TaskRecord {
  enum Kind {
    kFork,
    kExec,
    kRename,
    kExit,
    // PERF_RECORD_READ of a task clock, which follows the task's kExit. There is one for each CPU.
    kCpuTime,
  };

  Kind kind = kFork;
  pid_t pid = 0;
  pid_t tid = 0;
  // For kFork, the process and the thread that made it. For kExit, its parent. 0 outside our pid namespace.
  pid_t parent = 0;
  pid_t parent_tid = 0;
  // For kExec and kRename. It ends in a zero byte.
  std::array<char, 16> name{};
  int64_t cpu_ns = 0;
  int64_t kernel_time_ns = 0;
  // The event that wrote it, or from which the writer was inherited.
  uint64_t writer = 0;

  bool is_of_main_thread() const { return pid == tid; }
};

// Nothing for a record of another type, a damaged one, or one about a task outside our pid namespace.
std::optional<TaskRecord> parse_task_record(Bytes record);

// A task that has two of our events is reported by each in turn, in the same ring. This passes only the
// first.
class RepeatFilter {
 public:
  bool is_repeat(const TaskRecord& record);

 private:
  TaskRecord last_;
};

}  // namespace isometer
