#include "nvml/clients.h"

#include <algorithm>
#include <climits>

#include "os/files.h"
#include "proc/proc_files.h"
#include "reading/directory.h"

namespace isometer::nvml {
namespace {

std::string directory_of(pid_t pid) { return "/proc/" + std::to_string(pid); }

std::optional<ProcessStat> read_stat(pid_t pid) {
  std::optional<std::string> text = read_file(directory_of(pid) + "/stat");
  return text ? parse_process_stat(*text) : std::nullopt;
}

// False if the kernel keeps no lists of children.
bool add_children(pid_t pid, std::vector<pid_t>& pids) {
  std::string tasks = directory_of(pid) + "/task/";
  for (const std::string& thread : list_directories(tasks)) {
    if (auto children = read_file(tasks + thread + "/children")) parse_children(*children, pids);
  }
  return access("/proc/thread-self/children", F_OK) == 0;
}

}  // namespace

std::optional<Origin> find_origin(pid_t pid) {
  std::optional<ProcessStat> stat = read_stat(pid);
  if (!stat) return std::nullopt;
  Origin origin{{pid}, stat->session, read_file(directory_of(pid) + "/cgroup").value_or("")};
  // Pids that are reused during the walk could make a loop.
  while (stat && stat->parent > 0 && std::ranges::count(origin.lineage, stat->parent) == 0) {
    origin.lineage.push_back(stat->parent);
    stat = read_stat(stat->parent);
  }
  return origin;
}

Holding holds_device(pid_t pid) {
  UniqueFd directory = open_directory((directory_of(pid) + "/fd").c_str());
  Holding holding = directory ? Holding::kNo : Holding::kUnknown;
  for_each_entry(directory.get(), [&](const char* descriptor, bool) {
    if (holding != Holding::kNo) return;
    // By name, because stat would wait on any hung file system that the process has a file on.
    char path[PATH_MAX];
    ssize_t length = readlinkat(directory.get(), descriptor, path, sizeof path);
    if (length < 0 && errno != ENOENT) holding = Holding::kUnknown;
    if (length > 0 && std::string_view(path, length).ends_with("/nvidiactl")) holding = Holding::kYes;
  });
  if (holding != Holding::kUnknown) return holding;
  // Only root may look into a process that is exiting.
  std::optional<ProcessStat> stat = read_stat(pid);
  return stat && !stat->is_exiting ? Holding::kUnknown : Holding::kNo;
}

bool trees_may_hold_device(std::vector<pid_t> pids) {
  while (!pids.empty()) {
    pid_t pid = pids.back();
    pids.pop_back();
    if (holds_device(pid) != Holding::kNo || !add_children(pid, pids)) return true;
  }
  return false;
}

}  // namespace isometer::nvml
