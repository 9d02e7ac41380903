#pragma once

#include <sys/types.h>

#include <utility>

namespace isometer {

// A child that is ours to reap, by pid only: libuv reaps its own. One that is dropped is reaped in the
// background.
class ChildProcess {
 public:
  explicit ChildProcess(pid_t pid = 0) : pid_(pid) {}
  ChildProcess(ChildProcess&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  void wait();

 private:
  pid_t pid_;
};

}  // namespace isometer
