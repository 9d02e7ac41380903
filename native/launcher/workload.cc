#include "launcher/workload.h"

#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "os/clock.h"
#include "os/files.h"

namespace isometer {
namespace {

constexpr int64_t kFollowPollNanos = 100 * kNanosPerMilli;
constexpr int64_t kThawAfterNanos = 200 * kNanosPerMilli;
constexpr int64_t kKillTimeoutNanos = 60 * kNanosPerSecond;
// Ctrl-C reached the whole group: a shell dies at once, but its children may be tidying up.
constexpr int64_t kInterruptGraceNanos = kNanosPerSecond;
constexpr int64_t kShortestCpuPollNanos = 10 * kNanosPerMilli;
constexpr int64_t kBytesPerBlock = 512;

int64_t to_nanos(const timeval& time) { return time.tv_sec * kNanosPerSecond + time.tv_usec * 1000; }

// The peak of resident memory is no sum, and stays as it is.
rusage reaped_since(const rusage& before) {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  timersub(&usage.ru_utime, &before.ru_utime, &usage.ru_utime);
  timersub(&usage.ru_stime, &before.ru_stime, &usage.ru_stime);
  usage.ru_inblock -= before.ru_inblock;
  usage.ru_oublock -= before.ru_oublock;
  return usage;
}

void add_rusage(Event& event, const rusage& usage) {
  event.with("userNanos", to_nanos(usage.ru_utime))
      .with("systemNanos", to_nanos(usage.ru_stime))
      .with("largestRssBytes", usage.ru_maxrss * int64_t{1024})
      .with("readBytes", usage.ru_inblock * kBytesPerBlock)
      .with("writeBytes", usage.ru_oublock * kBytesPerBlock);
}

void await_child_exit(int64_t timeout_ns) {
  sigset_t child_exit;
  sigemptyset(&child_exit);
  sigaddset(&child_exit, SIGCHLD);
  timespec timeout = to_timespec(timeout_ns);
  sigtimedwait(&child_exit, nullptr, &timeout);
}

}  // namespace

void Workload::fork(const ChildSpec& spec) {
  pid_ = child_.emplace(spec).pid();
  start_ticks_ = read_status(pid_).value_or(ProcessStatus{}).start_ticks;
}

void Workload::release(int64_t quiet_ns) {
  if (!child_ || exit_report_) return;
  getrusage(RUSAGE_CHILDREN, &reaped_before_);
  child_->release();
  if (quiet_ns > 0) {
    await_child_exit(std::min(quiet_ns, timeout_ns_));
    reap();
  }
  child_->await_exec();
  started_ns_ = child_->started_ns();
}

void Workload::follow(pid_t pid, int64_t start_ticks, int64_t started_ns) {
  pid_ = pid;
  start_ticks_ = start_ticks;
  started_ns_ = started_ns;
  if (first_process_alive() && getsid(pid) == pid) followed_session_ = pid;
}

void Workload::set_timeout(int64_t timeout_ns, int64_t grace_ns) {
  timeout_ns_ = timeout_ns > 0 ? timeout_ns : kNever;
  timeout_grace_ns_ = grace_ns;
}

void Workload::set_cpu_limit(int64_t limit_ns, const std::string& counter) {
  cpu_limit_ns_ = limit_ns;
  cpu_counter_ = counter;
  check_cpu_at_ns_ = limit_ns > 0 ? now_ns() + kShortestCpuPollNanos : kNever;
}

// It can be too low, and is never too high: a parent is read before the children that it may then reap.
int64_t Workload::cpu_time_ns() const {
  if (auto text = read_file(cpu_counter_)) {
    long long count = 0;
    return sscanf(text->c_str(), "usage_usec %lld", &count) == 1 ? count * 1000 : atoll(text->c_str());
  }
  rusage reaped = reaped_since(reaped_before_);
  int64_t ticks = 0;
  for (pid_t pid : processes()) ticks += read_status(pid).value_or(ProcessStatus{}).cpu_ticks;
  return to_nanos(reaped.ru_utime) + to_nanos(reaped.ru_stime) +
         ticks * (kNanosPerSecond / sysconf(_SC_CLK_TCK));
}

int64_t Workload::enforce_time_limits() {
  if (kill_at_ns_ != kNever || started_ns_ == 0 || ended_ns_ != 0) return kNever;
  int64_t timeout_at_ns = timeout_ns_ == kNever ? kNever : started_ns_ + timeout_ns_;
  if (now_ns() >= timeout_at_ns) {
    terminate(timeout_grace_ns_, "timeout");
  } else if (now_ns() >= check_cpu_at_ns_) {
    // The kernel has no such limit for a group, so this looks again when the rest could first be spent.
    int64_t left_ns = cpu_limit_ns_ - cpu_time_ns();
    if (left_ns <= 0) terminate(timeout_grace_ns_, "cpu-time");
    int64_t soonest_ns = left_ns / sysconf(_SC_NPROCESSORS_CONF);
    check_cpu_at_ns_ = now_ns() + std::clamp(soonest_ns, kShortestCpuPollNanos, kNanosPerSecond);
  }
  return std::min(timeout_at_ns, check_cpu_at_ns_);
}

// The kernel cuts the mask down to the thread's cpuset. That also confines a process that was born in its
// cgroup on Linux 5.7 to 6.2, where clone3 did not apply the cpuset.
void Workload::reset_affinity() const {
  for (pid_t pid : processes()) {
    for (pid_t thread : threads_of(pid)) allow_every_cpu(thread);
  }
}

bool Workload::first_process_alive() const {
  if (pid_ == 0 || ended_ns_ != 0) return false;
  if (child_) return true;
  auto status = read_status(pid_);
  return status && status->alive && status->start_ticks == start_ticks_;
}

void Workload::signal(int number) const {
  if (first_process_alive()) kill(pid_, number);
}

Pids Workload::processes(bool stop) const {
  if (child_) return walk_trees(children_of(getpid()), stop);
  Pids roots = followed_session_ ? session_members(followed_session_) : Pids();
  for (pid_t member : cgroups_.members()) roots.push_back(member);
  if (first_process_alive()) roots.push_back(pid_);
  return walk_trees(roots, stop);
}

void Workload::terminate(int64_t grace_ns, const std::string& limitation) {
  if (exit_report_) return;
  if (limitation_.empty()) limitation_ = limitation;
  if (grace_ns > 0 && kill_at_ns_ == kNever) {
    for (pid_t pid : processes()) {
      kill(pid, SIGTERM);
      kill(pid, SIGCONT);
    }
  }
  kill_at_ns_ = std::min(kill_at_ns_, now_ns() + grace_ns);
}

bool Workload::reap() {
  if (!child_) {
    if (ended_ns_ == 0 && !first_process_alive()) ended_ns_ = now_ns();
    return ended_ns_ == 0 || !processes().empty();
  }
  for (;;) {
    int status;
    pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
    if (pid <= 0) return pid == 0;
    if (pid != pid_ || status_) continue;
    ended_ns_ = now_ns();
    status_ = status;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) {
      kill_at_ns_ = std::min(kill_at_ns_, ended_ns_ + kInterruptGraceNanos);
    }
  }
}

int64_t Workload::advance() {
  if (exit_report_ || (pid_ == 0 && kill_at_ns_ == kNever)) return kNever;
  bool any_left = reap();
  bool running = ended_ns_ == 0;
  int64_t limit_at_ns = enforce_time_limits();

  bool in_grace = kill_at_ns_ != kNever;
  if (!any_left || (in_grace ? now_ns() >= kill_at_ns_ : !running)) {
    finish();
    return kNever;
  }
  return std::min(in_grace ? kill_at_ns_ : limit_at_ns, child_ ? kNever : now_ns() + kFollowPollNanos);
}

// Returns how many processes would not die.
size_t Workload::kill_everything() {
  int64_t start = now_ns();
  for (int64_t pause = kNanosPerMilli; reap() || cgroups_.populated();
       pause = std::min(pause * 2, kThawAfterNanos)) {
    Pids victims = processes(true);
    cgroups_.kill_members();
    size_t refused =
        std::ranges::count_if(victims, [](pid_t pid) { return kill(pid, SIGKILL) != 0 && errno == EPERM; });
    int64_t waited = now_ns() - start;
    if (waited > kThawAfterNanos) {
      if (refused > 0 && refused == victims.size()) return refused;
      if (waited > kKillTimeoutNanos) return std::max<size_t>(victims.size(), 1);
      if (!thaw_target_.empty()) {
        for (pid_t pid : victims) thaw(pid, thaw_target_);
      }
    }
    await_child_exit(pause);
  }
  return 0;
}

void Workload::finish() {
  bool left_some = reap() && ended_ns_ != 0;
  size_t leftovers = left_some ? processes().size() : 0;
  survivors_ = kill_everything();

  Event report("exited");
  report.with("leftovers", leftovers).with("survivors", survivors_);
  if (started_ns_ != 0 && ended_ns_ != 0 && child_) report.with("wallNanos", ended_ns_ - started_ns_);
  if (started_ns_ != 0 && status_) report.with("status", *status_);
  if (!limitation_.empty()) report.with("limitation", limitation_);
  if (started_ns_ != 0 && child_)
    add_rusage(report.with("setUpNanos", child_->set_up_cpu_ns()), reaped_since(reaped_before_));
  task_clock_.report(report);
  exit_report_ = report.with("startedNanos", started_ns_);
}

}  // namespace isometer
