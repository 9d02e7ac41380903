#include "launcher/inherited.h"

#include <fcntl.h>

#include <csignal>

#include "os/system_error.h"

namespace isometer {

void InheritedState::add(const Command& command) { throw SystemError(ENOSYS, "command", command.at(1)); }

void InheritedState::restore() const {
  // Node makes its pipes non-blocking, which other programs do not expect.
  for (int fd = 0; fd <= STDERR_FILENO; fd++) fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
}

void InheritedState::restore_signal_mask() const {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace isometer
