#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "stream/cpu_rings.h"

namespace isometer {

// A record of CPU time is tagged with its CPU's place among those that are present. When a task exits, the
// kernel writes them from the highest down to this one.
constexpr uint16_t kLastReportedCpu = 0;

// The time that one thread has run since we attached to it. It stays readable after the thread has exited.
class ThreadClock {
 public:
  ThreadClock() = default;
  explicit ThreadClock(UniqueFd event) : event_(std::move(event)) {}

  explicit operator bool() const { return static_cast<bool>(event_); }
  int64_t read_ns() const;

 private:
  UniqueFd event_;
};

// The perf events that put records about tasks into a stream, and their rings.
class TaskEvents {
 public:
  // Maps a ring for each CPU. Throws a SystemError.
  explicit TaskEvents(Stream& stream);

  // Reports on every task, on each CPU that is online and was not at the last call. Returns how many such
  // CPUs there are. Throws a SystemError.
  size_t cover_online_cpus();

  // Reports on this thread, and on every task that descends from it from now on. Returns 0 or an errno.
  int attach(pid_t tid, ThreadClock& clock);

  // Whether this many more threads can be attached without taking too many descriptors.
  bool has_room_for(size_t threads) const;

  // Closes the events that have no task left.
  void close_ended();

 private:
  // One for each CPU.
  using ClockRings = std::vector<std::shared_ptr<PerfRing>>;

  perf_event_attr attributes_of(uint64_t software_event) const;
  CpuRings::OpenEvents task_records_of(pid_t tid) const;
  ClockRings map_clock_rings(pid_t tid);
  void add_to_stream(ClockRings rings);

  Stream& stream_;
  CpuRings rings_;
  const std::vector<int> cpus_ = rings_.cpu_numbers();
  std::vector<ClockRings> clock_rings_;
};

}  // namespace isometer
