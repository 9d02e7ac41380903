#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "profile/profiler.h"
#include "profile/records.h"
#include "stream/cpu_rings.h"

namespace isometer {

// The perf events that put samples, and records of tasks and their mappings, into a stream.
class SampleEvents {
 public:
  struct FollowedProcess {
    pid_t pid;
    pid_t root;
  };

  // The kernel is sampling when it returns. It fills in `layout` before the first sample. Throws a
  // SystemError.
  SampleEvents(Stream& stream, const ProfilerOptions& options, SampleLayout& layout, PerfRing::Select select);

  const ProfilerSetup& setup() const { return setup_; }

  // Those of the trees that were there at the start.
  const std::vector<FollowedProcess>& followed() const { return followed_; }

  // A thread that is born while the trees are being attached to can both inherit events and be given its own,
  // and is then sampled twice, as are its descendants. Call this with two events that have sampled one
  // thread. If they are on one CPU, the later is redundant: all that it samples has the earlier too.
  void note_same_thread(uint64_t writer, uint64_t other);
  bool is_redundant(uint64_t writer) const { return redundant_.contains(writer); }

  // Takes in the CPUs that have come online.
  void follow_hotplug();

 private:
  struct Attachment {
    int cpu;
    int pass;
  };

  UniqueFd open_one(const CounterSpec& encoding, pid_t target, int cpu, unsigned long flags);
  int open_on(pid_t target, int cpu, unsigned long flags, std::vector<UniqueFd>& events);
  int attach(pid_t tid);
  void attach_trees(const ProfilerOptions& options);
  void cover_cpus();

  CpuRings rings_;
  const std::vector<CounterSpec> encodings_;
  const uint64_t rate_hz_;
  const bool follows_tasks_;
  SampleLayout& layout_;
  bool has_opened_ = false;
  ProfilerSetup setup_;
  std::vector<UniqueFd> cgroups_;
  std::vector<FollowedProcess> followed_;
  // Both are by the event's id.
  std::unordered_map<uint64_t, Attachment> attachments_;
  std::unordered_set<uint64_t> redundant_;
  // How often the trees have been gone through.
  int pass_ = 0;
  uint64_t hotplug_generation_ = 0;
};

}  // namespace isometer
