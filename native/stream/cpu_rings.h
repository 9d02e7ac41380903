#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <vector>

#include "stream/perf_ring.h"
#include "stream/stream.h"

namespace isometer {

// Sets errno if it fails, which is EMFILE if the descriptor would leave too few to the host program.
UniqueFd open_event(const perf_event_attr& attributes, pid_t target, int cpu, unsigned long flags = 0);

// A ring in a stream for each CPU, and the events that write to them. The kernel maps no event that follows
// a task's descendants across CPUs, so whatever is followed has an event on each.
class CpuRings {
 public:
  struct Options {
    // They are halved until they fit in the memory that may be locked.
    size_t most_bytes = 0;
    size_t least_bytes = 0;
    size_t largest_record_bytes = 0;
    // The stream wakes when a ring is this full, or with 0 for each record.
    double wake_share = 0;
    // Each ring has a copy.
    PerfRing::Select select = nullptr;
  };

  // Opens the events for one CPU. Returns 0 or an errno.
  using OpenEvents = std::function<int(int cpu, std::vector<UniqueFd>& events)>;

  // Throws a SystemError.
  CpuRings(Stream& stream, const Options& options);

  // What every writer must start from: the clock, and the counting of losses where the kernel has it.
  perf_event_attr common_attributes() const;
  bool counts_losses() const { return counts_losses_; }
  size_t ring_bytes() const { return ring_bytes_; }
  size_t writers_per_cpu() const { return cpus_[0].ring->writer_count(); }

  // Those that are present, online or not.
  std::vector<int> cpu_numbers() const;

  // For a task's events: adds them on every CPU, or on none. Returns 0 or an errno.
  int add_everywhere(const OpenEvents& open);

  // For events of whole CPUs: adds them on each that is online and was not at the last call. Returns how many
  // such CPUs there are. Throws a SystemError.
  size_t cover_online(const OpenEvents& open);

  // Closes the events that have no task left.
  void close_ended();

 private:
  struct Cpu {
    int number;
    std::shared_ptr<PerfRing> ring = nullptr;
    bool is_covered = false;
  };

  bool map(const Options& options);
  static int add(Cpu& cpu, const OpenEvents& open);

  bool counts_losses_ = true;
  size_t ring_bytes_ = 0;
  std::vector<Cpu> cpus_;
};

}  // namespace isometer
