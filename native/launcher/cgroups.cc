#include "launcher/cgroups.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "os/clock.h"
#include "os/files.h"
#include "os/system_error.h"
#include "os/unique_fd.h"

namespace isometer {
namespace {

constexpr int kFreezePolls = 100;

// Deepest first. Descends by descriptor, because a workload can nest cgroups beyond PATH_MAX.
void for_each_cgroup(const std::string& path, const std::function<void(const std::string&)>& visit) {
  UniqueFd directory(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return;
  std::string prefix = "/proc/self/fd/" + std::to_string(directory.get()) + "/";
  for (const std::string& name : list_directories(prefix)) for_each_cgroup(prefix + name, visit);
  visit(path);
}

Pids members_of(const std::string& path) {
  Pids members;
  for_each_cgroup(path, [&](const std::string& cgroup) {
    for (pid_t pid : read_pids(cgroup + "/cgroup.procs")) members.push_back(pid);
  });
  return members;
}

bool file_has(const std::string& path, const char* text) {
  return read_file(path).value_or("").find(text) != std::string::npos;
}

// Best effort: a task in uninterruptible sleep never freezes, and the caller repeats the kill anyway.
void freeze(const std::string& path) {
  if (!write_file(path + "/cgroup.freeze", "1") && !write_file(path + "/freezer.state", "FROZEN")) return;
  for (int poll = 0; poll < kFreezePolls; poll++) {
    if (file_has(path + "/cgroup.events", "frozen 1") || file_has(path + "/freezer.state", "FROZEN")) return;
    usleep(1000);
  }
}

void kill_cgroup(const std::string& path) {
  if (write_file(path + "/cgroup.kill", "1") || members_of(path).empty()) return;
  freeze(path);
  for (pid_t pid : members_of(path)) kill(pid, SIGKILL);
  for_each_cgroup(path, [](const std::string& cgroup) {
    if (!write_file(cgroup + "/freezer.state", "THAWED")) write_file(cgroup + "/cgroup.freeze", "0");
  });
}

bool remove_directory(const std::string& path) { return rmdir(path.c_str()) == 0 || errno == ENOENT; }

}  // namespace

void OwnedCgroups::create(const std::string& path) {
  if (mkdir(path.c_str(), 0755) != 0) throw SystemError(errno, "mkdir", path);
  adopt(path);
}

// What joins a container joins all of its cgroups, so the first one tells.
bool OwnedCgroups::populated() const {
  if (paths_.empty()) return false;
  auto events = read_file(paths_.front() + "/cgroup.events");
  return events ? events->find("populated 1") != std::string::npos : !members().empty();
}

Pids OwnedCgroups::members() const { return paths_.empty() ? Pids() : members_of(paths_.front()); }

void OwnedCgroups::kill_members() const {
  for (const std::string& path : paths_) kill_cgroup(path);
}

void OwnedCgroups::remove(int64_t deadline_ns) {
  std::optional<SystemError> failure;
  for (const std::string& path : paths_) {
    // EBUSY can outlast the last member by a moment.
    for (int pause_us = 0; !remove_directory(path); pause_us = std::clamp(pause_us * 2, 250, 50'000)) {
      if (errno != EBUSY || (pause_us > 0 && now_ns() > deadline_ns)) {
        failure.emplace(errno, "rmdir", path);
        break;
      }
      if (pause_us > 0) kill_members();
      usleep(pause_us);
      for_each_cgroup(path, remove_directory);
    }
  }
  if (failure) throw *failure;
  paths_.clear();
}

}  // namespace isometer
