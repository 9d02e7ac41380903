#include "launcher/state_directory.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdio>

#include "os/system_error.h"

namespace isometer {

constexpr int kExitFileVersion = 1;

void StateDirectory::open(const std::string& path) {
  directory_.reset(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) throw SystemError(errno, "open", path);
  // Through the descriptor, because a socket's path may have only 107 bytes.
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/launcher.sock", directory_.get());
  unlink(address.sun_path);
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener || bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), 4) != 0) {
    throw SystemError(errno, "listen", path + "/launcher.sock");
  }
  listener_ = std::move(listener);
}

bool StateDirectory::save_exit(Event report) const {
  std::string line = report.with("version", kExitFileVersion).line();
  int directory = directory_.get();
  UniqueFd file(openat(directory, "exit.json.partial", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  return file && write(file.get(), line.data(), line.size()) == static_cast<ssize_t>(line.size()) &&
         fdatasync(file.get()) == 0 && renameat(directory, "exit.json.partial", directory, "exit.json") == 0;
}

bool StateDirectory::was_deleted() const {
  struct stat status;
  return fstat(directory_.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace isometer
