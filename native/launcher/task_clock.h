#pragma once

#include <sys/types.h>

#include "launcher/channel.h"
#include "os/unique_fd.h"

namespace isometer {

// The CPU time of a process and all that it starts. Unlike rusage it includes children that nobody waited
// for, but it also runs while a hypervisor steals the CPU, so the host's steal time is reported beside it.
class TaskClock {
 public:
  // Counts from the next exec of `pid`. Does nothing where perf_event_open is refused.
  void attach(pid_t pid);
  void report(Event& event) const;

 private:
  UniqueFd counter_;
  int64_t steal_before_ns_ = 0;
};

}  // namespace isometer
