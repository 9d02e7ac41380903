#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "os/unique_fd.h"
#include "perf/counter_spec.h"
#include "perf/tally.h"

namespace isometer {

struct GroupSpec {
  std::vector<CounterSpec> counters;
  // Where to count a cgroup at first. A CPU that comes online later gets each group that it accepts.
  // Tasks are followed on every CPU.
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
  // For a cgroup: how old the list of online CPUs may be at a read, until a CPU has been seen to go offline.
  int64_t cpu_list_max_age_ns = 0;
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
  // cgroup or every task is gone, or EMFILE rather than take any of the last quarter of the process's
  // descriptors.
  CounterSet(const CounterTarget& target, std::span<const GroupSpec> groups, size_t event_count,
             const OpenEvent& open_event = open_perf_event);

  const std::vector<EventStatus>& status() const { return status_; }

  void prefetch_for_read() const;

  // Fills one tally for each event, with one read for each group on each CPU. False, with errno set, on
  // failure. If a CPU has come online, it first opens a cgroup's counters there. Otherwise it allocates
  // nothing.
  bool read(std::span<Tally> tallies) noexcept;

  // How many times a read has found a CPU online with no counters. What ran there until then was not counted.
  uint32_t gaps() const { return gaps_; }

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
    // -1 for a task's.
    int cpu = -1;
    // A last sibling that counts nothing. See Opener::add_sentinel.
    UniqueFd sentinel;
    bool software_only = true;
    bool pinned = false;

    size_t size() const { return members.size() + (sentinel ? 1 : 0); }
  };

  struct GroupReading;

  static void add(const Group& group, const GroupReading& reading, std::span<Tally> tallies);
  bool retire(int cpu);
  bool open_new_cpus() noexcept;

  std::vector<Group> groups_;
  std::vector<EventStatus> status_;
  // The totals of CPUs that have gone offline. Empty until one has.
  std::vector<Tally> retired_;
  // The hotplug_generation() whose CPUs all have counters, or 0 if that must be checked.
  uint64_t generation_ = 0;
  uint32_t gaps_ = 0;
  CounterTarget target_;

  // The rest is kept for a cgroup, to open counters on a CPU that comes online.
  std::vector<GroupSpec> specs_;
  OpenEvent open_event_;
  ino_t cgroup_inode_ = 0;
  // The CPUs that have been given counters, which have not been retired since.
  std::vector<int> covered_cpus_;
};

}  // namespace isometer
