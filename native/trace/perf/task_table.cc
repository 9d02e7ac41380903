#include "trace/perf/task_table.h"

#include <algorithm>

namespace isometer {
namespace {

void add_cpu(TracedProcess& process, int64_t nanos) {
  process.cpu_ns = std::max<int64_t>(process.cpu_ns, 0) + nanos;
}

// Whether the task whose fork by this thread was recorded at this time has inherited all our events.
bool passes_on_all_events(TracedThread& maker, int64_t time_ns) {
  constexpr int64_t kLongestForkNanos = 500'000'000;
  if (time_ns < maker.covered_from_ns) return false;
  return !std::exchange(maker.may_be_forking, false) || time_ns - maker.covered_from_ns > kLongestForkNanos;
}

void settle_exec(TracedProcess& process) {
  if (process.exec) process.exec->is_settled = true;
}

}  // namespace

TracedProcess& TaskTable::find_or_add(pid_t pid, int64_t time_ns) {
  std::shared_ptr<TracedProcess>& process = processes[pid];
  if (!process) process = std::make_shared<TracedProcess>(TracedProcess{time_ns, host_ticks});
  return *process;
}

PendingEvent& TaskTable::add_event(ProcessEvent::Kind kind, const TaskRecord& record, int64_t time_ns) {
  doubtful_exits_.erase(record.pid);
  pending.push_back(
      {{.kind = kind, .time_ns = time_ns, .pid = record.pid, .parent = record.parent, .name = record.name}});
  return pending.back();
}

void TaskTable::on_fork(const TaskRecord& record, int64_t time_ns) {
  bool is_covered = true;
  if (auto parent = processes.find(record.parent); parent != processes.end()) {
    auto maker = parent->second->threads.find(record.parent_tid);
    if (maker != parent->second->threads.end()) is_covered = passes_on_all_events(maker->second, time_ns);
  }
  auto known = processes.find(record.pid);
  if (record.is_of_main_thread()) {
    // /proc shows a process a moment before this record is written, so we may have attached to it already.
    // Otherwise, a process that is here has had its exit lost.
    constexpr int64_t kMomentNanos = 100'000'000;
    bool is_same =
        known != processes.end() && time_ns - known->second->known_ns < kMomentNanos && !known->second->exec;
    if (known != processes.end() && !is_same) processes.erase(known);
    add_event(ProcessEvent::kFork, record, time_ns);
  } else if (known == processes.end()) {
    return;
  }
  auto [thread, is_new] = find_or_add(record.pid, time_ns).threads.try_emplace(record.tid);
  if (!is_new) return;
  thread->second.has_inherited = has_cpu_records_;
  if (is_covered) return;
  thread->second.covered_from_ns = TracedThread::kNotYet;
  uncovered.push_back(record.pid);
}

void TaskTable::on_exec(const TaskRecord& record, int64_t time_ns) {
  TracedProcess& process = find_or_add(record.pid, time_ns);
  // The other threads have exited, and the one that called exec has taken the main thread's id.
  TracedThread survivor{.has_inherited = has_cpu_records_};
  if (process.threads.size() == 1) survivor = std::move(process.threads.begin()->second);
  survivor.missing_ns = TracedThread::kNotYet;
  process.threads.clear();
  process.threads[record.pid] = std::move(survivor);
  settle_exec(process);
  process.exec = std::make_shared<TracedExec>(TracedExec{time_ns});
  add_event(ProcessEvent::kExec, record, time_ns).exec = process.exec;
}

void TaskTable::on_exit(const TaskRecord& record, int64_t time_ns) {
  ended_.erase(record.tid);
  auto found = processes.find(record.pid);
  if (found == processes.end()) return;
  std::shared_ptr<TracedProcess> process = found->second;
  // From now on, /proc may show no arguments, or those of an exec by another thread.
  bool is_doubtful = process->exec && !process->exec->is_settled;
  if (record.is_of_main_thread()) settle_exec(*process);
  auto entry = process->threads.extract(record.tid);
  if (!entry) return;
  const TracedThread& thread = entry.mapped();
  int64_t counted_ns = thread.clock ? thread.earlier_cpu_ns + thread.clock.read_ns() : 0;
  if (thread.clock) add_cpu(*process, counted_ns);
  if (thread.has_inherited) {
    process->cpu_records_due++;
    ended_[record.tid] = {process, time_ns, counted_ns};
  }
  if (!process->threads.empty()) return;
  settle_exec(*process);
  process->exit_ns = time_ns;
  add_event(ProcessEvent::kExit, record, time_ns).process = process;
  if (is_doubtful) doubtful_exits_[record.pid] = pending.back();
  processes.erase(found);
}

// A thread that has two sets of our clocks has two figures for the same time, and the larger covers more of
// it.
void TaskTable::on_cpu_time(const TaskRecord& record, uint16_t cpu) {
  auto found = ended_.find(record.tid);
  if (found == ended_.end()) return;
  EndedThread& thread = found->second;
  if (cpu == kLastReportedCpu && std::exchange(thread.is_record_due, false))
    thread.process->cpu_records_due--;
  int64_t& on_cpu_ns = thread.ns_by_cpu[cpu];
  if (record.cpu_ns > on_cpu_ns)
    thread.ns_on_all_cpus += record.cpu_ns - std::exchange(on_cpu_ns, record.cpu_ns);
  if (thread.ns_on_all_cpus <= thread.counted_ns) return;
  add_cpu(*thread.process, thread.ns_on_all_cpus - thread.counted_ns);
  thread.counted_ns = thread.ns_on_all_cpus;
}

void TaskTable::apply(const StreamRecord& record) {
  if (record.is_note) return on_note(ExecNote::from(record.bytes), record.time_ns);
  std::optional<TaskRecord> task = parse_task_record(record.bytes);
  if (!task) return;
  switch (task->kind) {
    case TaskRecord::kFork:
      return on_fork(*task, record.time_ns);
    case TaskRecord::kExec:
      return on_exec(*task, record.time_ns);
    case TaskRecord::kExit:
      return on_exit(*task, record.time_ns);
    case TaskRecord::kCpuTime:
      return on_cpu_time(*task, record.tag);
    case TaskRecord::kRename:
      if (task->is_of_main_thread() && processes.contains(task->pid))
        add_event(ProcessEvent::kRename, *task, record.time_ns);
  }
}

void TaskTable::postpone_exit(const ExecNote& note, int64_t time_ns) {
  auto found = doubtful_exits_.find(note.pid);
  if (found == doubtful_exits_.end()) return;
  PendingEvent& exit = found->second;
  TracedExec& exec = *exit.process->exec;
  if (exec.time_ns != note.exec_ns || time_ns <= exit.event.time_ns) return;
  exit.event.time_ns = exit.process->exit_ns = time_ns;
  exit.event.use.cpu_ns = note.cpu_ns;
  pending.push_back(exit);
  if (note.uid == kUnknown) return;
  exec.noted_ns = time_ns;
  exec.is_told = false;
  exec.uid = note.uid;
  exec.arguments = note.arguments;
}

PendingEvent TaskTable::take_pending() {
  PendingEvent first = std::move(pending.front());
  pending.pop_front();
  auto doubtful = doubtful_exits_.find(first.event.pid);
  if (doubtful != doubtful_exits_.end() && doubtful->second.process == first.process && !first.is_withdrawn())
    doubtful_exits_.erase(doubtful);
  return first;
}

void TaskTable::on_note(const ExecNote& note, int64_t time_ns) {
  if (note.has_outlived_exit) return postpone_exit(note, time_ns);
  auto found = processes.find(note.pid);
  TracedExec* exec = found == processes.end() ? nullptr : found->second->exec.get();
  if (!exec || exec->time_ns != note.exec_ns || std::exchange(exec->is_settled, true)) return;
  exec->noted_ns = time_ns;
  exec->uid = note.uid;
  exec->arguments = note.arguments;
}

void TaskTable::distrust_notes(int64_t since_ns) {
  auto distrust = [&](const std::shared_ptr<TracedExec>& exec) {
    if (!exec) return;
    exec->is_settled = true;
    // A process may have called exec since, so its exit must not bring these arguments either.
    exec->is_told = true;
    if (exec->noted_ns <= since_ns) return;
    exec->uid = kUnknown;
    exec->arguments.clear();
  };
  doubtful_exits_.clear();
  for (const auto& [pid, process] : processes) distrust(process->exec);
  for (const PendingEvent& entry : pending) distrust(entry.process ? entry.process->exec : entry.exec);
}

void TaskTable::forget_before(int64_t time_ns) {
  std::erase_if(ended_, [&](const auto& entry) { return entry.second.time_ns < time_ns; });
  std::erase_if(processes, [&](const auto& entry) {
    auto& threads = entry.second->threads;
    std::erase_if(threads, [&](const auto& thread) { return thread.second.missing_ns < time_ns; });
    return threads.empty();
  });
}

}  // namespace isometer
