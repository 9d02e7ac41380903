#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace isometer {

// A failed system call. It reaches JavaScript with `code`, `errno`, `syscall` and `path`, as Node's own do.
struct SystemError : std::runtime_error {
  SystemError(int error_number, const char* call, const std::string& subject = "")
      : std::runtime_error(call + (subject.empty() ? "" : " " + subject) + ": " +
                           std::strerror(error_number)),
        number(error_number),
        syscall(call),
        path(subject) {}

  int number;
  const char* syscall;
  std::string path;
};

}  // namespace isometer
