#pragma once

#include <deque>
#include <limits>
#include <memory>
#include <string>
#include <unordered_map>

#include "trace/perf/inspector.h"
#include "trace/perf/task_events.h"
#include "trace/perf/task_files.h"
#include "trace/perf/task_record.h"

namespace isometer {

struct TracedThread {
  static constexpr int64_t kNotYet = std::numeric_limits<int64_t>::max();

  // The tasks that it makes from this time on inherit all our events. It is kNotYet if it may lack some
  // itself, because it was made while we were attaching to its parent.
  int64_t covered_from_ns = 0;
  // It was running when we attached. If that was in a fork, the child of that one fork has none of our
  // events.
  bool may_be_forking = false;
  // It was born with our events, so a record should give its CPU time. Many kernels before 6.19 write none.
  bool has_inherited = false;
  // If we attached to it: its CPU time until then, and its clock since.
  int64_t earlier_cpu_ns = 0;
  ThreadClock clock = {};
  // /proc did not list it at this time, so its exit may have been lost.
  int64_t missing_ns = kNotYet;
};

// What is known of a process's latest exec.
struct TracedExec {
  int64_t time_ns = 0;
  // When its note was posted.
  int64_t noted_ns = 0;
  // Nothing more will be learned of it.
  bool is_settled = false;
  // The listener has had its arguments.
  bool is_told = false;
  int64_t uid = kUnknown;
  std::string arguments = {};
};

struct TracedProcess {
  // When it forked, or when we were told to follow it.
  int64_t known_ns = 0;
  HostTicks host_at_start = {};
  // Those that have not exited.
  std::unordered_map<pid_t, TracedThread> threads = {};
  // Of those that have, by their task clocks.
  int64_t cpu_ns = kUnknown;
  int cpu_records_due = 0;
  // Its kExit has this time. An earlier one, after which it turned out to be alive, is not to be given.
  int64_t exit_ns = 0;
  std::shared_ptr<TracedExec> exec = nullptr;
};

// An event that has not been given yet. What a later record adds to it is behind the pointers.
struct PendingEvent {
  ProcessEvent event;
  // For kExit.
  std::shared_ptr<TracedProcess> process = nullptr;
  // For kExec.
  std::shared_ptr<TracedExec> exec = nullptr;

  bool is_withdrawn() const { return process && process->exit_ns != event.time_ns; }
  bool awaits_record() const { return exec ? !exec->is_settled : process && process->cpu_records_due > 0; }
};

// Turns records about threads, in order of time, into events about processes.
class TaskTable {
 public:
  // `has_cpu_records` is false if the events are on CPUs, and not inherited by tasks.
  explicit TaskTable(bool has_cpu_records) : has_cpu_records_(has_cpu_records) {}

  void apply(const StreamRecord& record);

  // The process, which is added with no threads if it is not there.
  TracedProcess& find_or_add(pid_t pid, int64_t time_ns);

  // Removes the first of `pending`, which is then past correcting.
  PendingEvent take_pending();

  // A lost record may have been an exec or an exit, so nothing that has been read, or is yet to be, is sure
  // to be of the exec that we know of. `since_ns` is a time up to which none had been lost.
  void distrust_notes(int64_t since_ns);

  // Forgets the threads that exited before this time, and those that were missing before it.
  void forget_before(int64_t time_ns);

  std::unordered_map<pid_t, std::shared_ptr<TracedProcess>> processes;
  std::deque<PendingEvent> pending;
  // The processes that have a thread whose `covered_from_ns` is kNotYet.
  std::vector<pid_t> uncovered;
  // Each process is given the latest value when it is added.
  HostTicks host_ticks;

 private:
  struct EndedThread {
    std::shared_ptr<TracedProcess> process;
    int64_t time_ns;
    // What has been added to the process's time for it.
    int64_t counted_ns;
    bool is_record_due = true;
    std::unordered_map<uint16_t, int64_t> ns_by_cpu = {};
    int64_t ns_on_all_cpus = 0;
  };

  void on_fork(const TaskRecord& record, int64_t time_ns);
  void on_exec(const TaskRecord& record, int64_t time_ns);
  void on_exit(const TaskRecord& record, int64_t time_ns);
  void on_cpu_time(const TaskRecord& record, uint16_t cpu);
  void on_note(const ExecNote& note, int64_t time_ns);
  void postpone_exit(const ExecNote& note, int64_t time_ns);
  PendingEvent& add_event(ProcessEvent::Kind kind, const TaskRecord& record, int64_t time_ns);

  const bool has_cpu_records_;
  std::unordered_map<pid_t, EndedThread> ended_;
  // The pending exits that came before the note of an exec, as that of a set-user-ID program does.
  std::unordered_map<pid_t, PendingEvent> doubtful_exits_;
};

}  // namespace isometer
