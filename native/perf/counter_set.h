#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "os/unique_fd.h"
#include "perf/tally.h"

namespace isometer {

// lib/native/perf.ts has the same values.
enum CounterFlag : uint32_t {
  kExcludeUser = 1 << 0,
  kExcludeKernel = 1 << 1,
  kExcludeHypervisor = 1 << 2,
  kExcludeIdle = 1 << 3,
  kExcludeHost = 1 << 4,
  kExcludeGuest = 1 << 5,
  kPinned = 1 << 6,
  kExclusive = 1 << 7,
  // Count user mode alone if kernel mode is not permitted.
  kUserModeWillDo = 1 << 8,
  // It sees only part of the target's time by design, so scaling would invent counts.
  kUnscaled = 1 << 9,
};

struct CounterSpec {
  // Which result it adds to. A hybrid CPU has a counter on each core type for one event.
  uint32_t event = 0;
  uint32_t type = 0;
  uint64_t config[3] = {};
  uint32_t flags = 0;
};

struct GroupSpec {
  std::vector<CounterSpec> counters;
  // Where to count a cgroup. Tasks are followed on every CPU.
  std::vector<int> cpus;
};

// A cgroup's directory, or else threads, each with all that it goes on to start.
struct CounterTarget {
  std::string cgroup;
  std::vector<pid_t> tasks;
  bool start_on_exec = false;
  // Otherwise only new threads are followed, which needs Linux 5.13.
  bool follows_children = true;
  // Otherwise nothing that the tasks start is counted.
  bool inherits = true;
};

struct EventStatus {
  // The errno with which it failed to open, or 0.
  int error = 0;
  bool user_mode_only = false;
  // Its group had no room for it, so it is scheduled apart.
  bool split = false;
  bool scaled = true;
};

// Returns a descriptor, or -1 with errno set.
using OpenEvent = std::function<int(const perf_event_attr&, pid_t, int cpu, int leader, unsigned long flags)>;
int open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, int leader, unsigned long flags);

// Open counters on one target. Making and destroying one can take tens of milliseconds.
class CounterSet {
 public:
  // An event that cannot be opened says so in status(), and the rest go on. Throws a SystemError if the
  // target is gone, or EMFILE rather than take any of the last quarter of the process's descriptors.
  CounterSet(const CounterTarget& target, std::span<const GroupSpec> groups, size_t event_count,
             const OpenEvent& open_event = open_perf_event);

  const std::vector<EventStatus>& status() const { return status_; }

  void prefetch_for_read() const;

  // Fills one tally for each event, with one read for each group on each CPU and no allocation.
  // False, with errno set, on failure.
  bool read(std::span<Tally> tallies) const noexcept;

 private:
  class Opener;

  struct Member {
    UniqueFd fd;
    uint32_t event;
    // Every core type's counter is enabled for a task's whole time, which must be added only once.
    bool adds_enabled_time;
  };

  struct Group {
    std::vector<Member> members;
    // The first member's descriptor.
    int leader = -1;
    bool software_only = true;
  };

  std::vector<Group> groups_;
  std::vector<EventStatus> status_;
};

}  // namespace isometer
