#include "launcher/task_clock.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <cstdio>

#include "os/clock.h"
#include "os/files.h"
#include "os/seccomp.h"

namespace isometer {
namespace {

int64_t parse_steal_ticks(const std::string& stat) {
  long long ticks = 0;
  sscanf(stat.c_str(), "cpu %*s %*s %*s %*s %*s %*s %*s %lld", &ticks);
  return ticks;
}

int64_t host_steal_ns() {
  return parse_steal_ticks(read_file("/proc/stat").value_or("")) * (kNanosPerSecond / sysconf(_SC_CLK_TCK));
}

}  // namespace

void TaskClock::attach(pid_t pid) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.disabled = attributes.inherit = attributes.enable_on_exec = 1;
  // Plain users must ask for this, and the clock counts kernel time regardless.
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  counter_.reset(guarded_syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  if (counter_) steal_before_ns_ = host_steal_ns();
}

void TaskClock::report(Event& event) const {
  int64_t nanos;
  if (!counter_ || read(counter_.get(), &nanos, sizeof nanos) != sizeof nanos) return;
  event.with("taskClockNanos", nanos).with("hostStealNanos", host_steal_ns() - steal_before_ns_);
}

}  // namespace isometer
