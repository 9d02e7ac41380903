#pragma once

#include <cstdint>
#include <optional>

namespace isometer {

// One event's raw totals over every CPU, task and core type. Subtract two to get the span between them.
struct Tally {
  uint64_t count = 0;
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;
  // The kernel gave up on a pinned counter, so the totals are incomplete.
  bool evicted = false;

  Tally operator-(const Tally& earlier) const {
    return {count - earlier.count, enabled_ns - earlier.enabled_ns, running_ns - earlier.running_ns,
            evicted || earlier.evicted};
  }
};

struct Estimate {
  double value;
  double coverage;
};

// Scales a multiplexed count up to the time for which it was enabled. Nothing if it never got a counter.
inline std::optional<Estimate> estimate(const Tally& tally, bool scale = true) {
  if (tally.evicted) return std::nullopt;
  auto count = static_cast<double>(tally.count);
  // This takes in an idle target, whose events are enabled for no time at all.
  if (tally.running_ns >= tally.enabled_ns) return Estimate{count, 1};
  if (tally.running_ns == 0) return std::nullopt;
  double coverage = static_cast<double>(tally.running_ns) / static_cast<double>(tally.enabled_ns);
  return Estimate{scale ? count / coverage : count, coverage};
}

}  // namespace isometer
