#include "launcher/processes.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "os/files.h"

namespace isometer {
namespace {

std::string proc_path(pid_t pid) { return "/proc/" + std::to_string(pid); }

Pids scan_for(pid_t ProcessStatus::*field, pid_t value) {
  Pids found;
  for (const std::string& name : list_directories("/proc")) {
    pid_t pid = atoi(name.c_str());
    auto status = pid > 0 ? read_status(pid) : std::nullopt;
    if (status && (*status).*field == value) found.push_back(pid);
  }
  return found;
}

}  // namespace

std::optional<ProcessStatus> read_status(pid_t pid) {
  auto text = read_file(proc_path(pid) + "/stat");
  size_t name_end = text ? text->rfind(')') : std::string::npos;
  if (name_end == std::string::npos) return std::nullopt;
  char state;
  int threads;
  long long start_ticks;
  ProcessStatus status{};
  if (sscanf(text->c_str() + name_end,
             ") %c %d %*s %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d %*s %lld", &state,
             &status.parent, &status.session, &threads, &start_ticks) != 5) {
    return std::nullopt;
  }
  status.alive = (state != 'Z' && state != 'X') || threads > 1;
  status.start_ticks = start_ticks;
  return status;
}

Pids read_pids(const std::string& path) {
  Pids pids;
  std::string text = read_file(path).value_or("");
  char* end = text.data();
  for (const char* cursor = nullptr; cursor != end;) {
    cursor = end;
    // A process of another pid namespace is listed as 0, which kill() would take for our own group.
    if (pid_t pid = strtol(cursor, &end, 10); pid > 0) pids.push_back(pid);
  }
  return pids;
}

Pids children_of(pid_t pid) {
  static const bool kernel_lists_children = access("/proc/thread-self/children", R_OK) == 0;
  if (!kernel_lists_children) return scan_for(&ProcessStatus::parent, pid);
  Pids children;
  std::string threads = proc_path(pid) + "/task/";
  for (const std::string& thread : list_directories(threads)) {
    for (pid_t child : read_pids(threads + thread + "/children")) children.push_back(child);
  }
  return children;
}

Pids session_members(pid_t session) { return scan_for(&ProcessStatus::session, session); }

Pids walk_trees(Pids roots, bool stop) {
  Pids alive;
  std::unordered_set<pid_t> seen;
  while (!roots.empty()) {
    pid_t pid = roots.back();
    roots.pop_back();
    if (!seen.insert(pid).second) continue;
    if (stop) kill(pid, SIGSTOP);
    auto status = read_status(pid);
    if (!status || !status->alive) continue;
    alive.push_back(pid);
    for (pid_t child : children_of(pid)) roots.push_back(child);
  }
  return alive;
}

void thaw(pid_t pid, const std::string& freezer) {
  write_file(freezer + "/cgroup.procs", std::to_string(pid));
}

}  // namespace isometer
