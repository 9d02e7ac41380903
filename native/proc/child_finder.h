#pragma once

#include <optional>
#include <vector>

#include "proc/process.h"

namespace isometer {

// False on kernels built without CONFIG_PROC_CHILDREN.
bool kernel_lists_children();

struct PidRange {
  pid_t first;
  pid_t last;

  size_t size() const { return last + 1 - first; }
};

// Finds the processes that may have joined a tree: from the kernel's lists of children, or, where it keeps
// none, from one scan of the host for each reading. Functions append to `pids` and return 0 or an errno.
class ChildFinder {
 public:
  explicit ChildFinder(bool scans_host) : scans_host_(scans_host) {}

  void start_reading() { has_scanned_ = false; }

  int find_children(Process& parent, const ProcessStat& stat, std::vector<pid_t>& pids);

  // Finds the members of the session of `leader` whose parent has exited.
  int find_orphans(const ProcessStat& leader, std::vector<pid_t>& pids);

  // The pids that the kernel has handed out since the call before last. It goes back two calls because a fork
  // takes its pid a while before the process shows in /proc. Nothing if they are not known, or pids wrapped.
  std::optional<PidRange> take_recent_pids();

 private:
  struct HostProcess {
    pid_t parent;
    pid_t pid;
  };

  int scan_once();

  bool scans_host_;
  bool has_scanned_ = false;
  // Sorted by parent.
  std::vector<HostProcess> host_;
  KernelFile last_pid_file_;
  pid_t previous_last_pid_ = 0;
  pid_t oldest_last_pid_ = 0;
};

}  // namespace isometer
