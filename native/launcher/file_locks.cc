#include "launcher/file_locks.h"

#include <fcntl.h>
#include <sys/file.h>

#include "os/system_error.h"

namespace isometer {

void FileLocks::lock(const std::string& path) {
  if (held_.contains(path)) return;
  UniqueFd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw SystemError(errno, "open", path);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) throw SystemError(errno, "flock", path);
  held_[path] = std::move(file);
}

void FileLocks::unlock(const std::string& path) {
  // Closing is not enough while a held child has a copy of the descriptor.
  if (auto entry = held_.extract(path)) flock(entry.mapped().get(), LOCK_UN);
}

}  // namespace isometer
