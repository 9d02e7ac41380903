#include "trace/perf/perf_feed.h"

#include <algorithm>
#include <unordered_set>

#include "os/clock.h"
#include "os/system_error.h"
#include "trace/perf/task_table.h"

namespace isometer {
namespace {

// To read a process's arguments in time, the stream wakes about four times for it. A build starts few enough
// for that. In a storm of brief processes, it is better to lose arguments than to take more of the machine.
constexpr int64_t kWakesPerCpuSecond = 125;
constexpr int64_t kMostWakesPerSecond = 4000;
constexpr int64_t kWakesInBurst = 250;

// How long after an exec or an exit `take_events` waits for the arguments or the CPU time.
constexpr int64_t kPatienceNanos = 3 * kNanosPerMilli;

constexpr int64_t kHostTicksIntervalNanos = 100 * kNanosPerMilli;
constexpr int64_t kTidyIntervalNanos = kNanosPerSecond;

// A task clock runs on while a hypervisor has taken the CPU away, and a process's CPU time does not. The
// kernel tells only how much was stolen from the whole host, so this takes off the same share.
int64_t without_stolen_time(int64_t clock_ns, HostTicks start, HostTicks end) {
  int64_t busy = end.busy - start.busy, stolen = end.stolen - start.stolen;
  if (clock_ns == kUnknown || stolen <= 0) return clock_ns;
  return stolen >= busy ? kUnknown
                        : static_cast<int64_t>(clock_ns * (1 - static_cast<double>(stolen) / busy));
}

StreamOptions stream_options(std::shared_ptr<Inspector> inspector) {
  int64_t cpus = std::max(sysconf(_SC_NPROCESSORS_ONLN), 2L);
  return {.wake_interval_ns = kNanosPerSecond / std::min(cpus * kWakesPerCpuSecond, kMostWakesPerSecond),
          .wakes_in_burst = kWakesInBurst,
          .observer = std::move(inspector)};
}

class PerfFeed final : public ProcessFeed {
 public:
  explicit PerfFeed(const ProcessFeedOptions& options)
      : follows_host_(options.follows_host),
        inspector_(std::make_shared<Inspector>(options.reads_arguments)),
        stream_(stream_options(inspector_)),
        events_(stream_),
        table_(!follows_host_) {
    if (follows_host_) events_.cover_online_cpus();
    table_.host_ticks = read_host_ticks();
  }

  ~PerfFeed() override { inspector_->statuses().close(); }

  bool reports_release() const override { return false; }
  bool take_readings(Listener&) override { return false; }

  int follow(pid_t pid) override {
    try {
      // It may have inherited our events, in which case its fork is in the stream.
      catch_up();
      return cover(pid);
    } catch (const std::bad_alloc&) {
      return ENOMEM;
    }
  }

  uint64_t take_events(Listener& listener) override {
    try {
      int64_t until_ns = now_ns();
      catch_up();
      while (is_worth_waiting(until_ns)) {
        usleep(200);
        catch_up();
      }
      for (pid_t pid : std::exchange(table_.uncovered, {})) {
        if (table_.processes.contains(pid)) cover(pid);
      }
      if (std::exchange(must_check_threads_, false)) check_threads();
      give_events(listener, until_ns);
      if (until_ns - tidied_ns_ >= kTidyIntervalNanos) tidy(until_ns);
    } catch (const std::bad_alloc&) {
      gaps_++;
    }
    return lost_ + gaps_;
  }

 private:
  void catch_up() {
    int64_t previous_ns = std::exchange(caught_up_ns_, now_ns());
    uint64_t lost = stream_.take([this](const StreamRecord& record) { table_.apply(record); });
    if (std::exchange(lost_, lost) == lost) return;
    table_.distrust_notes(previous_ns);
    must_check_threads_ = true;
  }

  bool is_worth_waiting(int64_t until_ns) const {
    int64_t oldest_ns = now_ns() - kPatienceNanos;
    for (auto entry = table_.pending.rbegin(); entry != table_.pending.rend(); ++entry) {
      if (entry->event.time_ns < oldest_ns) break;
      if (entry->event.time_ns <= until_ns && entry->awaits_record()) return true;
    }
    return false;
  }

  // Makes sure that each thread of this process is reported on, and is in the table. Returns 0 or an errno.
  int cover(pid_t pid) {
    if (pid <= 0) return ESRCH;
    bool is_new = !table_.processes.contains(pid);
    TracedProcess& process = table_.find_or_add(pid, now_ns());
    auto is_uncovered = [](const auto& entry) {
      return entry.second.covered_from_ns == TracedThread::kNotYet;
    };
    if (!is_new && std::ranges::none_of(process.threads, is_uncovered)) return 0;
    if (is_new) inspector_->statuses().watch({pid, process.known_ns});
    int64_t cpu_ns = is_new && !follows_host_ ? read_process_cpu_ns(pid) : 0;
    int error = cover_threads(pid, process);
    if (!is_new) return error;
    if (error || process.threads.empty()) {
      table_.processes.erase(pid);
      return error ? error : ESRCH;
    }
    // What its living threads do not account for was used by those that have exited.
    for (const auto& [tid, thread] : process.threads) cpu_ns -= thread.earlier_cpu_ns;
    if (!follows_host_) process.cpu_ns = std::max<int64_t>(cpu_ns, 0);
    return 0;
  }

  // A thread that we have not reached yet may start another, so the list is read until it has nothing new.
  int cover_threads(pid_t pid, TracedProcess& process) {
    constexpr int kMostRounds = 8;
    std::unordered_set<pid_t> tried;
    for (int round = 0; round < kMostRounds; round++) {
      std::vector<pid_t> threads = list_threads(pid);
      std::erase_if(threads, [&](pid_t tid) {
        auto known = process.threads.find(tid);
        bool is_covered =
            known != process.threads.end() && known->second.covered_from_ns != TracedThread::kNotYet;
        return is_covered || !tried.insert(tid).second;
      });
      if (threads.empty()) break;
      if (!follows_host_ && !events_.has_room_for(threads.size())) return EMFILE;
      for (pid_t tid : threads) {
        if (int error = cover_thread(pid, tid, process); error && error != ESRCH) return error;
      }
    }
    return 0;
  }

  int cover_thread(pid_t pid, pid_t tid, TracedProcess& process) {
    TracedThread thread;
    if (!follows_host_) {
      thread.earlier_cpu_ns = read_thread_cpu_ns(pid, tid);
      if (int error = events_.attach(tid, thread.clock)) return error;
    }
    // Unless it has begun to exit by now, the record of its exit is still to come.
    std::optional<ProcessStat> stat = read_thread_stat(pid, tid);
    if (!stat || stat->is_exiting) return ESRCH;
    if (!follows_host_) {
      thread.covered_from_ns = now_ns();
      thread.may_be_forking = stat->state != 'S' && stat->state != 'T';
    }
    thread.has_inherited = process.threads[tid].has_inherited;
    process.threads[tid] = std::move(thread);
    return 0;
  }

  // After a loss, the table may have threads that have exited, and lack some that have not.
  void check_threads() {
    for (const auto& [pid, process] : table_.processes) check_threads(pid, *process);
  }

  void check_threads(pid_t pid, TracedProcess& process) {
    std::unordered_set<pid_t> living;
    for (pid_t tid : list_threads(pid)) {
      std::optional<ProcessStat> stat = read_thread_stat(pid, tid);
      if (stat && !stat->is_exiting) living.insert(tid);
    }
    int64_t now = now_ns();
    for (pid_t tid : living) process.threads.try_emplace(tid, TracedThread{.has_inherited = !follows_host_});
    for (auto& [tid, thread] : process.threads) {
      if (!living.contains(tid)) thread.missing_ns = std::min(thread.missing_ns, now);
    }
  }

  void give_events(Listener& listener, int64_t until_ns) {
    if (!follows_host_ && !table_.pending.empty() && until_ns - host_ticks_ns_ >= kHostTicksIntervalNanos) {
      table_.host_ticks = read_host_ticks();
      host_ticks_ns_ = until_ns;
    }
    while (!table_.pending.empty() && table_.pending.front().event.time_ns <= until_ns) {
      PendingEvent next = table_.take_pending();
      if (next.is_withdrawn()) continue;
      auto& [event, process, exec] = next;
      if (process) {
        event.wait_status = inspector_->statuses().take({event.pid, process->known_ns}, event.time_ns);
        if (event.use.cpu_ns == kUnknown)
          event.use.cpu_ns = without_stolen_time(process->cpu_ns, process->host_at_start, table_.host_ticks);
        // Arguments that came too late for the exec go with the exit.
        if (process->exec && !process->exec->is_told) exec = process->exec;
      }
      std::string arguments;
      if (exec) {
        arguments = std::exchange(exec->arguments, {});
        exec->is_told |= exec->is_settled;
        event.uid = exec->uid;
        event.arguments = std::string_view(arguments).substr(0, kMostArgumentBytes);
        event.are_arguments_cut = arguments.size() > kMostArgumentBytes;
      }
      listener.on_event(event);
    }
  }

  // Every event up to `until_ns` has been given.
  void tidy(int64_t until_ns) {
    table_.forget_before(std::exchange(tidied_ns_, until_ns));
    std::unordered_set<pid_t> exiting;
    for (const PendingEvent& entry : table_.pending) exiting.insert(entry.event.pid);
    inspector_->statuses().forget_unless([&](ExitStatuses::Key key) {
      auto found = table_.processes.find(key.first);
      return key.second >= until_ns || exiting.contains(key.first) ||
             (found != table_.processes.end() && found->second->known_ns == key.second);
    });
    if (!follows_host_) return events_.close_ended();
    try {
      // What a CPU did before we noticed that it was online is lost, and counts as one record.
      if (events_.cover_online_cpus() == 0) return;
    } catch (const SystemError&) {
      // So does each second for which it cannot be covered.
    }
    gaps_++;
    must_check_threads_ = true;
  }

  const bool follows_host_;
  const std::shared_ptr<Inspector> inspector_;
  Stream stream_;
  TaskEvents events_;
  TaskTable table_;
  uint64_t lost_ = 0;
  // Times at which an unknown number of records was missed.
  uint64_t gaps_ = 0;
  bool must_check_threads_ = false;
  int64_t caught_up_ns_ = 0;
  int64_t host_ticks_ns_ = 0;
  int64_t tidied_ns_ = now_ns();
};

}  // namespace

ProcessFeed* open_perf_feed(const ProcessFeedOptions& options) {
  if (!has_own_proc()) throw SystemError(ESRCH, "/proc/self");
  return new PerfFeed(options);
}

}  // namespace isometer
