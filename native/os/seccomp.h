#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>

namespace isometer {

// Whether a system call can be made without a seccomp filter killing this process. Returns 0 if so, ENOSYS if
// it would be killed, and another errno if that cannot be found out. With no filter this costs one prctl.
// Under one, a child makes the call first, once, with every argument 0: that must be harmless.
int check_seccomp(long call);

// As syscall(2), but it fails with ENOSYS where a seccomp filter would kill for it.
template <typename... Arguments>
long guarded_syscall(long call, Arguments... arguments) {
  int error = check_seccomp(call);
  if (!error) return syscall(call, arguments...);
  errno = error;
  return -1;
}

// The child is a fork unless this has named a program, which is run as `PROGRAM --try-call NUMBER` and must
// then call `try_call`. A fork of a large process is slow, and makes each of its pages fault again.
void try_calls_with(const std::string& program);
constexpr const char* kTryCallFlag = "--try-call";

// Makes the call and exits. If the filter kills it, it leaves no core dump.
[[noreturn]] void try_call(long call);

}  // namespace isometer
