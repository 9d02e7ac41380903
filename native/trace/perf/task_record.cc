#include "trace/perf/task_record.h"

#include <algorithm>
#include <cstring>

namespace isometer {
namespace {

struct ForkOrExit {
  pid_t pid, parent, tid, parent_tid;
};

struct Task {
  pid_t pid, tid;
};

struct ClockReading {
  int64_t count_ns, running_ns;
};

bool parse_body(const perf_event_header& header, Bytes body, TaskRecord& record) {
  if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    ForkOrExit tasks;
    if (!take(body, tasks)) return false;
    record.kind = header.type == PERF_RECORD_FORK ? TaskRecord::kFork : TaskRecord::kExit;
    record.pid = tasks.pid;
    record.tid = tasks.tid;
    // Before Linux 5.8, an exit names the task itself as its parent.
    bool names_itself = record.kind == TaskRecord::kExit && tasks.parent == tasks.pid;
    record.parent = names_itself ? 0 : std::max(tasks.parent, 0);
    record.parent_tid = std::max(tasks.parent_tid, 0);
    return true;
  }
  Task task;
  if (!take(body, task)) return false;
  record.pid = task.pid;
  record.tid = task.tid;
  if (header.type == PERF_RECORD_COMM) {
    record.kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? TaskRecord::kExec : TaskRecord::kRename;
    size_t length = std::ranges::find(body, std::byte{0}) - body.begin();
    if (length == body.size() || length >= record.name.size()) return false;
    std::memcpy(record.name.data(), body.data(), length);
    return true;
  }
  ClockReading clock;
  if (header.type != PERF_RECORD_READ || !take(body, clock)) return false;
  record.kind = TaskRecord::kCpuTime;
  // Both measure the same thing, a moment apart.
  record.cpu_ns = std::min(clock.count_ns, clock.running_ns);
  return record.cpu_ns >= 0;
}

}  // namespace

std::optional<TaskRecord> parse_task_record(Bytes bytes) {
  perf_event_header header;
  SampleId id;
  if (!take(bytes, header) || header.size != sizeof header + bytes.size() || bytes.size() < sizeof id)
    return {};
  std::memcpy(&id, bytes.last(sizeof id).data(), sizeof id);
  TaskRecord record{.kernel_time_ns = id.time_ns, .writer = id.writer};
  if (!parse_body(header, bytes.first(bytes.size() - sizeof id), record)) return {};
  if (record.pid <= 0 || record.tid <= 0) return {};
  return record;
}

bool RepeatFilter::is_repeat(const TaskRecord& record) {
  // If a task really does the same thing twice, the same writer is first to say so.
  bool is_same = record.kind == last_.kind && record.pid == last_.pid && record.tid == last_.tid &&
                 record.name == last_.name;
  // A thread that calls exec takes the id of the main thread, which exits. So that id can exit twice, with
  // another writer each time, though not as quickly as two writers report one exit.
  constexpr int64_t kShortestExecNanos = 200'000;
  if (record.kind == TaskRecord::kExit && record.is_of_main_thread()) {
    is_same &= record.kernel_time_ns - last_.kernel_time_ns < kShortestExecNanos;
  }
  if (is_same && record.writer != last_.writer) return true;
  last_ = record;
  return false;
}

}  // namespace isometer
