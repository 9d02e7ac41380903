#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace isometer {

using Pids = std::vector<pid_t>;

// Pids here are those of our own pid namespace, even where /proc shows an outer one's.

struct ProcessStatus {
  bool alive;  // A zombie is not, unless some of its threads still run.
  // These two are as /proc numbers them.
  pid_t parent;
  pid_t session;
  int64_t start_ticks;
  // With that of the children that it has reaped.
  int64_t cpu_ticks;
};

std::optional<ProcessStatus> read_status(pid_t pid);

// The numbers in a kernel file that lists pids.
Pids read_pids(const std::string& path);

Pids threads_of(pid_t pid);
Pids children_of(pid_t pid);
Pids session_members(pid_t session);

// The live processes among `roots` and their descendants. With `stop`, each gets SIGSTOP before its
// children are listed, so that the tree cannot fork its way out of the walk.
Pids walk_trees(Pids roots, bool stop = false);

// Moves a process out of a frozen v1 cgroup, where not even SIGKILL reaches it, into `freezer`.
void thaw(pid_t pid, const std::string& freezer);

}  // namespace isometer
