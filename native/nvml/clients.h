#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace isometer::nvml {

// Where a process that the driver names belongs, as our /proc has it.
struct Origin {
  // The process, its parent, and so on up.
  std::vector<pid_t> lineage;
  pid_t session = 0;
  // The text of /proc/PID/cgroup.
  std::string cgroups;
};

// Nothing if /proc has no such process.
std::optional<Origin> find_origin(pid_t pid);

enum class Holding { kNo, kYes, kUnknown };

// Whether a process has one of the driver's device nodes open, as every user of a GPU must.
Holding holds_device(pid_t pid);

// The same for these processes and all their descendants. Those that cannot be inspected may do.
bool trees_may_hold_device(std::vector<pid_t> pids);

}  // namespace isometer::nvml
