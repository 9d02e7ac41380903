#pragma once

#include <sys/types.h>

#include <cerrno>
#include <charconv>
#include <string_view>

#include "reading/kernel_file.h"

namespace isometer {

// A pid as text, on the stack.
class Digits {
 public:
  explicit Digits(pid_t pid) : length_(std::to_chars(text_, text_ + sizeof text_, pid).ptr - text_) {}
  operator std::string_view() const { return {text_, length_}; }

 private:
  char text_[12];
  size_t length_;
};

inline Path process_path(pid_t pid, std::string_view file) { return {"/proc/", Digits(pid), "/", file}; }

inline Path thread_path(pid_t pid, pid_t thread, std::string_view file) {
  return {"/proc/", Digits(pid), "/task/", Digits(thread), "/", file};
}

inline bool means_gone(int error) { return error == ENOENT || error == ESRCH; }

}  // namespace isometer
