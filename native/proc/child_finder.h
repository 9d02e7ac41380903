#pragma once

#include <vector>

#include "proc/process.h"

namespace isometer {

// Finds the processes that may have joined a tree: from the kernel's lists of children, or, where it keeps
// none, from one scan of the host for each reading. Functions append to `pids` and return 0 or an errno.
class ChildFinder {
 public:
  explicit ChildFinder(bool scans_host) : scans_host_(scans_host) {}

  void start_reading() { has_scanned_ = false; }

  int find_children(Process& parent, const ProcessStat& stat, std::vector<pid_t>& pids);

  // Members of the session of `leader` that have lost their parent.
  int find_orphans(const ProcessStat& leader, std::vector<pid_t>& pids);

 private:
  int scan_once();

  bool scans_host_;
  bool has_scanned_ = false;
  std::vector<Kinship> host_;
};

}  // namespace isometer
