#pragma once

#include <sys/types.h>

#include <optional>

#include "reading/kernel_file.h"

namespace isometer {

struct PidRange {
  pid_t first;
  pid_t last;

  size_t size() const { return last + 1 - first; }
};

// Tells which pids the kernel has handed out lately, from the counter that it takes them from in order.
class RecentPids {
 public:
  // Those since the call before last, because a fork takes its pid a while before the process shows.
  // Nothing if they are not known, or the counter has wrapped.
  std::optional<PidRange> advance();

 private:
  KernelFile file_;
  pid_t previous_ = 0;
  pid_t before_previous_ = 0;
};

}  // namespace isometer
