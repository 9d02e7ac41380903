#pragma once

#include <map>
#include <string>

#include "os/unique_fd.h"

namespace isometer {

// Locks that the launcher holds for its container: they outlive the owner, and end with the launcher.
class FileLocks {
 public:
  // Throws EWOULDBLOCK if another process has the lock.
  void lock(const std::string& path);
  void unlock(const std::string& path);

 private:
  std::map<std::string, UniqueFd> held_;
};

}  // namespace isometer
