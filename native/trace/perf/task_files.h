#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "proc/proc_files.h"
#include "proc/process_feed.h"

// What the perf feed reads of /proc.
namespace isometer {

// Whether /proc numbers processes as our pid namespace does.
bool has_own_proc();

// None if the process has gone.
std::vector<pid_t> list_threads(pid_t pid);

std::optional<ProcessStat> read_thread_stat(pid_t pid, pid_t tid);

// These two return 0 if they cannot be read.
int64_t read_thread_cpu_ns(pid_t pid, pid_t tid);
int64_t read_process_cpu_ns(pid_t pid);

int64_t read_effective_uid(pid_t pid);

// Whether the process that had this pid at `time_ns` is still there, and has not begun to exit.
bool is_still_alive(pid_t pid, int64_t time_ns);

// The wait status of the process that had this pid and exited at `exit_ns`, if it has not been reaped.
int64_t read_zombie_status(pid_t pid, int64_t exit_ns);

// The host's CPU time since it booted, in ticks.
struct HostTicks {
  // With what was stolen.
  int64_t busy = 0;
  // The time for which a hypervisor kept a CPU from running.
  int64_t stolen = 0;
};

HostTicks read_host_ticks();

}  // namespace isometer
