#pragma once

#include <string>

#include "launcher/processes.h"

namespace isometer {

// A v2 cgroup that holds processes cannot hand controllers down, so the owner moves into a leaf beneath it.
class VacatedCgroup {
 public:
  // Moves `pids` and the launcher itself into `leaf`, a new child of `path`.
  void vacate(const std::string& path, const std::string& leaf, const Pids& pids);
  // Puts everything back, unless containers remain that would lose their limits.
  void restore() const;

 private:
  std::string path_;
  std::string leaf_;
};

}  // namespace isometer
