#include "launcher/inherited.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "os/system_error.h"

namespace isometer {
namespace {

constexpr int kLastSignal = 64;

// The kernel's `struct sigaction`. What follows the handler differs between processors, and is left at zero.
struct SignalAction {
  void (*handler)(int);
  uint64_t rest[3];
};

constexpr SignalSet bit_of(int signal) { return SignalSet{1} << (signal - 1); }

}  // namespace

SignalSet ignored_signals() {
  SignalSet ignored = 0;
  for (int signal = 1; signal <= kLastSignal; signal++) {
    SignalAction action{};
    syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof(SignalSet));
    if (action.handler == SIG_IGN) ignored |= bit_of(signal);
  }
  return ignored;
}

SignalSet blocked_signals() {
  SignalSet blocked = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  return blocked;
}

void InheritedState::add(const Command& command) {
  const std::string& part = command.at(1);
  if (part == "signals") {
    ignored_ = std::stoull(command.at(2), nullptr, 16);
    blocked_ = std::stoull(command.at(3), nullptr, 16);
  } else if (part == "open-files") {
    open_files_ = std::stoull(command.at(2));
  } else if (part == "streams") {
    streams_ = {command.at(2), command.at(3), command.at(4)};
  } else {
    throw SystemError(ENOSYS, "command", part);
  }
}

void InheritedState::restore() const {
  for (int signal = 1; ignored_ && signal <= kLastSignal; signal++) {
    SignalAction action{*ignored_ & bit_of(signal) ? SIG_IGN : SIG_DFL, {}};
    syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
  }
  if (rlimit limit{}; open_files_ && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::min(*open_files_, limit.rlim_max);
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) throw SystemError(errno, "setrlimit");
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    if (streams_[fd] == "closed") {
      close(fd);
    } else {
      fcntl(fd, F_SETFL, (fcntl(fd, F_GETFL) & ~O_NONBLOCK) | (streams_[fd] == "blocking" ? 0 : O_NONBLOCK));
    }
  }
}

void InheritedState::restore_signal_mask() const {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked_, nullptr, sizeof blocked_);
}

}  // namespace isometer
