#include "proc/child_finder.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {

bool kernel_lists_children() {
  static const bool lists = access("/proc/thread-self/children", F_OK) == 0;
  return lists;
}

int ChildFinder::scan_once() {
  if (std::exchange(has_scanned_, true)) return 0;
  host_.clear();
  TextBuffer& buffer = thread_buffer();
  int error = for_each_entry("/proc", [&](const char* name, bool) {
    std::optional<pid_t> pid = parse_integer<pid_t>(name);
    if (!pid || buffer.read_once(process_path(*pid, "stat").c_str())) return;
    if (auto stat = parse_process_stat(buffer.text())) host_.push_back({stat->parent, *pid});
  });
  std::ranges::sort(host_, {}, &HostProcess::parent);
  return error;
}

int ChildFinder::find_children(Process& parent, const ProcessStat& stat, std::vector<pid_t>& pids) {
  if (!scans_host_) return parent.threads().read_children(stat, pids);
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

std::optional<PidRange> ChildFinder::take_recent_pids() {
  TextBuffer& buffer = thread_buffer();
  int error = last_pid_file_.read(buffer, [] { return Path{"/proc/sys/kernel/ns_last_pid"}; });
  std::string_view text = error ? "" : buffer.text();
  pid_t latest = parse_integer<pid_t>(take_word(text)).value_or(0);
  pid_t previous = std::exchange(previous_last_pid_, latest);
  pid_t oldest = std::exchange(oldest_last_pid_, previous);
  if (oldest <= 0 || previous < oldest || latest < previous) return std::nullopt;
  return PidRange{oldest + 1, latest};
}

}  // namespace isometer
