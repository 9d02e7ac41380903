#include "launcher/vacate.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "os/system_error.h"

namespace isometer {
namespace {

// Other launchers of the same owner are removing their cgroups at the same time.
constexpr int kPollsForSiblings = 500;
constexpr int kPollMicros = 10'000;

void disable_controllers(const std::string& path) {
  std::string control = path + "/cgroup.subtree_control";
  std::string change = "-";
  for (char letter : read_file(control).value_or("")) {
    change += letter;
    if (letter == ' ') change += '-';
  }
  write_file(control, change);
}

}  // namespace

void VacatedCgroup::vacate(const std::string& path, const std::string& leaf, const Pids& pids) {
  if (mkdir(leaf.c_str(), 0755) != 0) throw SystemError(errno, "mkdir", leaf);
  path_ = path;
  leaf_ = leaf;
  Pids moving = pids;
  moving.push_back(getpid());
  for (pid_t pid : moving) {
    if (!write_file(leaf + "/cgroup.procs", std::to_string(pid)) && errno != ESRCH) {
      throw SystemError(errno, "write", leaf + "/cgroup.procs");
    }
  }
}

void VacatedCgroup::restore() const {
  if (path_.empty()) return;
  auto is_container = [this](const std::string& name) {
    return name.starts_with("isometer") && path_ + "/" + name != leaf_;
  };
  for (int poll = 0; std::ranges::any_of(list_directories(path_), is_container); poll++) {
    if (poll == kPollsForSiblings) return;
    usleep(kPollMicros);
  }
  disable_controllers(path_);
  for (int poll = 0; poll < kPollsForSiblings; poll++) {
    for (pid_t pid : read_pids(leaf_ + "/cgroup.procs"))
      write_file(path_ + "/cgroup.procs", std::to_string(pid));
    if (rmdir(leaf_.c_str()) == 0 || errno != EBUSY) return;
    usleep(kPollMicros);
  }
}

}  // namespace isometer
