#include "launcher/processes.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unordered_set>

#include "os/files.h"
#include "os/seccomp.h"
#include "os/unique_fd.h"

namespace isometer {
namespace {

constexpr long kPidfdOpen = 434;
constexpr pid_t kPidMaxLimit = 1 << 22;

std::string proc_path(pid_t shown) { return "/proc/" + std::to_string(shown); }

Pids parse_pids(const char* cursor) {
  Pids pids;
  for (char* end;; cursor = end) {
    pid_t pid = strtol(cursor, &end, 10);
    if (end == cursor) return pids;
    // A process of another pid namespace is listed as 0, which kill() would take for our own group.
    if (pid > 0) pids.push_back(pid);
  }
}

Pids pids_after(const char* key, const std::string& path) {
  std::string text = read_file(path).value_or("");
  size_t start = text.find(key);
  return start == std::string::npos ? Pids() : parse_pids(text.c_str() + start + strlen(key));
}

// How many pid namespaces ours is beneath that of /proc. It is 1 after `unshare --pid` with no new /proc.
size_t namespace_depth() {
  static const size_t depth = std::max<size_t>(pids_after("\nNSpid:", "/proc/self/status").size(), 1) - 1;
  return depth;
}

// The number under which /proc shows one of our processes, or 0.
pid_t shown_pid(pid_t pid) {
  if (namespace_depth() == 0) return pid;
  UniqueFd process(guarded_syscall(kPidfdOpen, pid, 0));
  Pids shown = pids_after("\nPid:", "/proc/self/fdinfo/" + std::to_string(process.get()));
  return shown.empty() ? 0 : shown.front();
}

Pids own_pids(const Pids& shown) {
  if (namespace_depth() == 0) return shown;
  Pids own;
  for (pid_t pid : shown) {
    Pids by_namespace = pids_after("\nNSpid:", proc_path(pid) + "/status");
    if (by_namespace.size() > namespace_depth()) own.push_back(by_namespace[namespace_depth()]);
  }
  return own;
}

bool proc_is_usable() {
  static const bool usable = access("/proc/self/stat", F_OK) == 0 && shown_pid(getpid()) != 0;
  return usable;
}

std::optional<ProcessStatus> read_shown_status(pid_t shown) {
  auto text = read_file(proc_path(shown) + "/stat");
  size_t name_end = text ? text->rfind(')') : std::string::npos;
  if (name_end == std::string::npos) return std::nullopt;
  char state;
  int threads;
  long long start_ticks;
  unsigned long long times[4];
  ProcessStatus status{};
  if (sscanf(text->c_str() + name_end,
             ") %c %d %*s %d %*s %*s %*s %*s %*s %*s %*s %llu %llu %llu %llu %*s %*s %d %*s %lld", &state,
             &status.parent, &status.session, times, times + 1, times + 2, times + 3, &threads,
             &start_ticks) != 9) {
    return std::nullopt;
  }
  status.alive = (state != 'Z' && state != 'X') || threads > 1;
  status.start_ticks = start_ticks;
  status.cpu_ticks = times[0] + times[1] + times[2] + times[3];
  return status;
}

Pids numbered_directories(const std::string& path) {
  Pids numbers;
  for (const std::string& name : list_directories(path)) {
    if (pid_t number = atoi(name.c_str()); number > 0) numbers.push_back(number);
  }
  return numbers;
}

Pids scan_for(pid_t ProcessStatus::*field, pid_t pid) {
  pid_t wanted = proc_is_usable() ? shown_pid(pid) : 0;
  if (wanted == 0) return {};
  Pids found = numbered_directories("/proc");
  std::erase_if(found, [&](pid_t shown) {
    return read_shown_status(shown).value_or(ProcessStatus{}).*field != wanted;
  });
  return own_pids(found);
}

Pids own_children_between(pid_t first, pid_t end) {
  Pids children;
  siginfo_t info;
  for (pid_t pid = first; pid < end; pid++) {
    if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0) children.push_back(pid);
  }
  return children;
}

// With no /proc, the kernel still says of each pid whether it is our child. They are between our own pid and
// the newest, unless pids have wrapped around. Then asking about all of them takes a second or two.
Pids ask_for_own_children() {
  siginfo_t info;
  if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return {};
  pid_t newest = fork();
  if (newest == 0) _exit(0);
  if (newest > 0) waitpid(newest, nullptr, 0);
  Pids children = own_children_between(getpid(), newest);
  return children.empty() ? own_children_between(1, kPidMaxLimit) : children;
}

}  // namespace

std::optional<ProcessStatus> read_status(pid_t pid) {
  if (proc_is_usable()) return read_shown_status(shown_pid(pid));
  ProcessStatus status{};
  status.alive = kill(pid, 0) == 0 || errno == EPERM;
  return status;
}

Pids read_pids(const std::string& path) { return parse_pids(read_file(path).value_or("").c_str()); }

Pids threads_of(pid_t pid) {
  return proc_is_usable() ? own_pids(numbered_directories(proc_path(shown_pid(pid)) + "/task")) : Pids{pid};
}

Pids children_of(pid_t pid) {
  if (!proc_is_usable()) return pid == getpid() ? ask_for_own_children() : Pids();
  static const bool kernel_lists_children = access("/proc/thread-self/children", R_OK) == 0;
  if (!kernel_lists_children) return scan_for(&ProcessStatus::parent, pid);
  Pids children;
  std::string threads = proc_path(shown_pid(pid)) + "/task/";
  for (const std::string& thread : list_directories(threads)) {
    for (pid_t child : read_pids(threads + thread + "/children")) children.push_back(child);
  }
  return own_pids(children);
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
