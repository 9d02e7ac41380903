#include "proc/threads.h"

#include <utility>

#include "os/clock.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {
namespace {

// Another thread can rename one that sleeps, so its name is read again every 2 to 4 s while the process runs.
// The interval depends on the id, so that sleeping threads do not all fall due at once.
int64_t name_interval_ns(pid_t id) { return (2000 + id % 100 * 20) * kNanosPerMilli; }

template <typename Visit>
int for_each_thread(pid_t pid, Visit visit) {
  return for_each_entry(process_path(pid, "task").c_str(), [&](const char* name, bool) {
    if (std::optional<pid_t> thread = parse_integer<pid_t>(name)) visit(*thread);
  });
}

// The main thread's count can fall, because a thread that calls exec takes over its id.
void add_gain(int64_t count, int64_t& counted, int64_t& total) {
  if (count > counted) total += count - counted;
  counted = count;
}

// Parses the text of the file that was read last, unless that read gave an error.
template <typename Value>
int parse_text(int error, std::optional<Value> (*parse)(std::string_view), Value& value) {
  if (error) return error;
  std::optional<Value> parsed = parse(thread_buffer().text());
  if (parsed) value = *parsed;
  return parsed ? 0 : EBADMSG;
}

}  // namespace

std::optional<int64_t> read_cpu_clock_ns(pid_t pid) {
  constexpr pid_t kPidLimit = 1 << 22;
  if (pid <= 0 || pid > kPidLimit) return std::nullopt;
  // The kernel would take the id of the calling thread for that of its process.
  static thread_local const pid_t own_thread = static_cast<pid_t>(syscall(SYS_gettid));
  if (pid == own_thread && pid != getpid()) return std::nullopt;
  // What clock_getcpuclockid gives, without the system call that it makes to check the pid.
  auto clock = static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | 2);
  timespec used{};
  if (clock_gettime(clock, &used) != 0) return std::nullopt;
  return used.tv_sec * kNanosPerSecond + used.tv_nsec;
}

int list_threads(pid_t pid, std::vector<pid_t>& threads) {
  return for_each_thread(pid, [&](pid_t thread) { threads.push_back(thread); });
}

bool kernel_has_schedstat() {
  // Without scheduler statistics the file is missing, or says that not even this thread has ever run.
  static const bool has = [] {
    TextBuffer& buffer = thread_buffer();
    return buffer.read_once("/proc/thread-self/schedstat") != ENOENT && buffer.text() != "0 0 0\n";
  }();
  return has;
}

int Threads::read_file(pid_t id, KernelFile& file, const char* name, bool keeps_open) {
  auto path = [&] { return thread_path(pid_, id, name); };
  TextBuffer& buffer = thread_buffer();
  return keeps_open || file.is_open() ? file.read(buffer, path) : buffer.read_once(path().c_str());
}

int Threads::read_stat(pid_t id, Thread& thread, int64_t now_ns, ProcessStat& stat) {
  int error = read_file(id, thread.stat_file, "stat", thread.has_run_again);
  if ((error = parse_text(error, parse_process_stat, stat))) return error;
  // An open file stays with its thread, but one that is reopened follows the id.
  if (thread.key != 0 && stat.start_ticks != thread.start_ticks) return ESRCH;
  thread.start_ticks = stat.start_ticks;
  thread.name = stat.name;
  thread.name_due_ns = now_ns + name_interval_ns(id);
  thread.has_exited = stat.state == 'Z' || stat.state == 'X';
  return 0;
}

// The small schedstat file tells whether the thread has run. Its other files are read only if it has.
Reason Threads::read_thread(pid_t id, Thread& thread, Pass& pass) {
  ThreadTally& tally = pass.tally;
  bool is_new = thread.key == 0;
  bool is_exact = kernel_has_schedstat();
  Schedstat schedstat;
  if (is_exact) {
    int error =
        parse_text(read_file(id, thread.schedstat_file, "schedstat", true), parse_schedstat, schedstat);
    if (!error && id != pid_ && schedstat.run_ns < thread.run_ns) error = ESRCH;
    if (error) return {Reason::kProcessFile, error, "/proc/PID/task/TID/schedstat"};
  }
  if (is_new || !is_exact || schedstat.run_ns != thread.run_ns) {
    thread.active_refreshes_left = kActiveRefreshes;
    thread.has_run_again = !is_new;
    thread.may_have_children = true;
  } else if (thread.active_refreshes_left > 0) {
    thread.active_refreshes_left--;
  }
  bool is_active = thread.active_refreshes_left > 0;

  ProcessStat stat;
  bool reads_stat = tally.wants_rows && (is_active || pass.now_ns >= thread.name_due_ns);
  if (int error = reads_stat ? read_stat(id, thread, pass.now_ns, stat) : 0) {
    return {Reason::kProcessFile, error, "/proc/PID/task/TID/stat"};
  }
  if (tally.wants_switches && is_active) {
    ContextSwitches switches;
    int error = read_file(id, thread.status_file, "status", thread.has_run_again);
    if ((error = parse_text(error, parse_context_switches, switches))) {
      return {Reason::kProcessFile, error, "/proc/PID/task/TID/status"};
    }
    add_gain(switches.voluntary, thread.counted.voluntary_switches, tally.total.voluntary_switches);
    add_gain(switches.involuntary, thread.counted.involuntary_switches, tally.total.involuntary_switches);
  }
  add_gain(schedstat.wait_ns, thread.counted.wait_ns, tally.total.wait_ns);

  int64_t run_ns = is_exact ? schedstat.run_ns : (stat.user_ticks + stat.system_ticks) * kNanosPerTick;
  if (is_new || (id == pid_ && was_replaced_by_exec(run_ns - thread.run_ns, pass))) {
    thread.key = ++tally.last_key;
    thread.cpu = {};
  }
  thread.run_ns = run_ns;
  if (reads_stat) thread.cpu.advance(run_ns / 1e9, stat.user_ticks, stat.system_ticks);
  return {};
}

// A thread that calls exec takes over the main thread's id and start time, and keeps its own CPU time. That
// shows as a fall, or as a gain that is more than the whole process's.
bool Threads::was_replaced_by_exec(int64_t gain_ns, const Pass& pass) const {
  if (gain_ns <= 0 || !pass.has_lost_other_threads || !kernel_has_schedstat()) return gain_ns < 0;
  return gain_ns > read_cpu_clock_ns(pid_).value_or(INT64_MAX) - last_clock_ns_;
}

// Reads the chosen threads that this refresh has not read yet, and forgets those that have gone.
template <typename Choose>
void Threads::read_threads(Pass& pass, Choose is_chosen) {
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    auto& [id, thread] = *entry;
    Reason failure;
    if (!thread.is_visited && is_chosen(thread)) {
      thread.is_visited = true;
      failure = read_thread(id, thread, pass);
    }
    bool has_gone = means_gone(failure.error);
    if (failure && !has_gone) pass.failure = failure;
    entry = has_gone ? threads_.erase(entry) : std::next(entry);
  }
}

int64_t Threads::living_run_ns() const {
  int64_t sum = 0;
  for (const auto& [id, thread] : threads_) sum += thread.run_ns;
  return sum;
}

Reason Threads::refresh(int64_t clock_ns, const ProcessStat& stat, ThreadTally& tally) {
  Pass pass{tally, now_ns(), std::ssize(threads_) > stat.threads};
  auto any = [](const Thread&) { return true; };
  auto is_complete = [&] { return std::ssize(threads_) == stat.threads; };
  for (auto& [id, thread] : threads_) thread.is_visited = false;
  read_threads(pass, [&](const Thread& thread) {
    return thread.active_refreshes_left > 0 || (tally.wants_rows && pass.now_ns >= thread.name_due_ns);
  });

  // The process's clock is the sum of its threads' CPU time. If the threads just read account for all of it,
  // to the nanosecond, then no other has run.
  bool others_slept = is_refreshed_ && is_complete() && stat.threads > 1 &&
                      read_cpu_clock_ns(pid_) == exited_run_ns_ + living_run_ns();
  if (!others_slept) {
    read_threads(pass, any);
    if (!is_complete() || !is_refreshed_) {
      int error = stat.threads > 1 ? for_each_thread(pid_, [&](pid_t id) { threads_.try_emplace(id); }) : 0;
      if (error && !means_gone(error)) pass.failure = {Reason::kProcessFile, error, "/proc/PID/task"};
      threads_.try_emplace(pid_);
      read_threads(pass, any);
    }
    // The clock was read before every thread, so this cannot be too high.
    exited_run_ns_ = clock_ns - living_run_ns();
  }
  last_clock_ns_ = clock_ns;
  is_refreshed_ = !pass.failure;
  return pass.failure;
}

void Threads::add_rows(KeyedRows& rows) const {
  static const MetricSet wait = metric_set({kWaitSeconds});
  Row row;
  row.explain(wait, {Reason::kProcessFile, ENOENT, "/proc/PID/task/TID/schedstat"});
  for (const auto& [id, thread] : threads_) {
    if (thread.key == 0 || thread.has_exited) continue;
    row[kUserSeconds] = thread.cpu.user_seconds;
    row[kSystemSeconds] = thread.cpu.system_seconds;
    if (kernel_has_schedstat()) row[kWaitSeconds] = thread.counted.wait_ns / 1e9;
    rows.add(Family::kThread, thread.key, thread.name.data(), row, id);
  }
}

// Lists the threads for `read_children`, where no refresh has. One that has been read is left for the next
// refresh to forget, because a listing can skip a living thread while another exits.
int Threads::list_anew(const ProcessStat& stat) {
  for (auto& [id, thread] : threads_) thread.is_visited = false;
  auto visit = [&](pid_t id) { threads_[id].is_visited = true; };
  visit(pid_);
  int error = stat.threads > 1 ? for_each_thread(pid_, visit) : 0;
  if (error) return means_gone(error) ? 0 : error;
  std::erase_if(threads_, [](auto& entry) { return !entry.second.is_visited && entry.second.key == 0; });
  return 0;
}

int Threads::read_children(const ProcessStat& stat, std::vector<pid_t>& children) {
  int failure = is_refreshed_ ? 0 : list_anew(stat);
  auto read = [&](pid_t id, Thread& thread) {
    size_t known = children.size();
    int error = read_file(id, thread.children_file, "children", !is_refreshed_ || thread.has_run_again);
    if (!error) parse_children(thread_buffer().text(), children);
    if (error && !means_gone(error)) failure = error;
    thread.may_have_children = error || children.size() > known;
  };
  // A thread with no children gains one only by running. Orphans go to the main thread, while it lives.
  bool skips_sleepers = is_refreshed_ && !stat.is_exiting;
  for (auto& [id, thread] : threads_) {
    if (id != pid_ && (thread.may_have_children || !skips_sleepers)) read(id, thread);
  }
  // The main thread goes last, because the children of another that exits pass to it.
  read(pid_, threads_[pid_]);
  return failure;
}

}  // namespace isometer
