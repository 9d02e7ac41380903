#pragma once

#include <string>
#include <vector>

#include "os/unique_fd.h"
#include "spawn/child_process.h"

namespace isometer {

// What a launcher gets in place of one of our descriptors.
enum StdioChoice { kDevNull = -1, kPipe = -2, kNothing = -3 };

struct SpawnedLauncher {
  ChildProcess process;
  UniqueFd socket;
  // Our ends, by the launcher's descriptor number.
  std::vector<UniqueFd> pipes;
};

class SpawnRequest {
 public:
  // Each entry is one of our descriptors or a StdioChoice. They are duplicated at once, so callers may close
  // theirs.
  explicit SpawnRequest(const std::vector<int>& stdio);

  // posix_spawn shares our memory until exec, so its cost does not grow with the heap.
  SpawnedLauncher spawn();

  std::string path;
  std::string name;
  std::vector<std::string> environment;

 private:
  UniqueFd above_targets(int fd) const;

  std::vector<int> stdio_;
  std::vector<UniqueFd> sources_;
};

}  // namespace isometer
