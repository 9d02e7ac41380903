#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "launcher/cgroups.h"
#include "launcher/channel.h"
#include "launcher/child.h"
#include "launcher/task_clock.h"

namespace isometer {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// A first process and all that it starts, from the fork until the last of them is dead.
class Workload {
 public:
  explicit Workload(const OwnedCgroups& cgroups) : cgroups_(cgroups) {}

  void fork(const ChildSpec& spec);
  void count_cpu() { task_clock_.attach(pid_); }
  // For `quiet_ns`, or until a child exits, neither the launcher nor its owner wakes to compete with the
  // workload.
  void release(int64_t quiet_ns);
  // Takes over from a launcher that was killed. The process is not our child, so its status is lost.
  void follow(pid_t pid, int64_t start_ticks, int64_t started_ns);

  pid_t pid() const { return pid_; }
  int64_t start_ticks() const { return start_ticks_; }
  int64_t started_ns() const { return started_ns_; }
  // The limit for which it is being ended, if any.
  const std::string& limitation() const { return limitation_; }
  // Set once every process is dead.
  const std::optional<Event>& exit_report() const { return exit_report_; }
  bool has_survivors() const { return survivors_ > 0; }

  void set_thaw_target(const std::string& freezer) { thaw_target_ = freezer; }
  void set_timeout(int64_t timeout_ns, int64_t grace_ns);
  // `counter` is its cgroup's cpu.stat or cpuacct.usage. With none, its processes are added up.
  void set_cpu_limit(int64_t limit_ns, const std::string& counter);
  // Lets every thread run on all the CPUs of its cpuset, whatever mask it inherited.
  void reset_affinity() const;
  void signal(int number) const;
  // SIGTERM to every process, then SIGKILL after the grace period. With none, SIGKILL at once.
  void terminate(int64_t grace_ns, const std::string& limitation);

  // Reaps, acts on deadlines, and returns when it next needs a call even if no child exits.
  int64_t advance();

 private:
  // Returns whether any process may be left.
  bool reap();
  bool first_process_alive() const;
  Pids processes(bool stop = false) const;
  int64_t cpu_time_ns() const;
  // Ends the workload if it has passed a limit on time. Returns when it next could.
  int64_t enforce_time_limits();
  size_t kill_everything();
  void finish();

  const OwnedCgroups& cgroups_;
  std::optional<HeldChild> child_;
  TaskClock task_clock_;
  std::string thaw_target_;
  std::string limitation_;
  std::optional<Event> exit_report_;
  std::optional<int> status_;
  // What the launcher's own children used, such as those that try a call under a seccomp filter.
  rusage reaped_before_{};
  size_t survivors_ = 0;
  pid_t pid_ = 0;
  pid_t followed_session_ = 0;
  int64_t start_ticks_ = 0;
  int64_t started_ns_ = 0;
  int64_t ended_ns_ = 0;
  int64_t timeout_ns_ = kNever;
  int64_t timeout_grace_ns_ = 0;
  int64_t cpu_limit_ns_ = 0;
  int64_t check_cpu_at_ns_ = kNever;
  std::string cpu_counter_;
  int64_t kill_at_ns_ = kNever;
};

}  // namespace isometer
