#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "os/unique_fd.h"
#include "reading/keyed_rows.h"

namespace isometer {

struct MountedFileSystem {
  // `major:minor`
  std::string device;
  std::string path;

  auto operator<=>(const MountedFileSystem&) const = default;
};

// The file systems that hold files, each at the first of its mounts that no other covers. See
// proc_pid_mountinfo(5).
std::vector<MountedFileSystem> parse_mountinfo(std::string_view text);

struct StatfsCall;

// Gives a child for each file system. statfs can hang for good, so it is called on other threads.
class FileSystems {
 public:
  void read(KeyedRows& children);

 private:
  struct Followed {
    uint64_t key = 0;
    std::shared_ptr<StatfsCall> call = nullptr;
    // The call before it, which has been answered.
    std::shared_ptr<StatfsCall> earlier = nullptr;
  };

  void ask_each();

  // Returns 0 or an errno.
  int update_mounts();

  UniqueFd mountinfo_;
  std::map<MountedFileSystem, Followed> mounts_;
  uint64_t last_key_ = 0;
  std::optional<std::chrono::steady_clock::time_point> last_asked_;
};

}  // namespace isometer
