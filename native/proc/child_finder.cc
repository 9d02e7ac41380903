#include "proc/child_finder.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace isometer {

int ChildFinder::scan_once() { return std::exchange(has_scanned_, true) ? 0 : scan_host(host_); }

int ChildFinder::find_children(Process& parent, const ProcessStat& stat, std::vector<pid_t>& pids) {
  if (!scans_host_) return parent.threads().read_children(stat.threads > 1, pids);
  int error = scan_once();
  auto child = std::partition_point(host_.begin(), host_.end(),
                                    [&](auto& other) { return other.parent < parent.pid(); });
  for (; child != host_.end() && child->parent == parent.pid(); ++child) pids.push_back(child->pid);
  return error;
}

// An orphan passes to init or to a subreaper, and both are ancestors of the leader.
int ChildFinder::find_orphans(const ProcessStat& leader, std::vector<pid_t>& pids) {
  ProcessStat stat = leader;
  while (stat.parent > 0) {
    Process ancestor(stat.parent);
    if (ancestor.read_stat(stat) != 0) break;
    // Only a main thread adopts, so the others need not be listed.
    stat.threads = 1;
    size_t known = pids.size();
    if (int error = find_children(ancestor, stat, pids)) return error;
    auto is_stranger = [&](pid_t pid) { return getsid(pid) != leader.session; };
    pids.erase(std::remove_if(pids.begin() + known, pids.end(), is_stranger), pids.end());
  }
  return 0;
}

}  // namespace isometer
