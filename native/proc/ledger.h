#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace isometer {

// The counters that a process hands to its parent when it is reaped.
enum TreeCounter {
  kCpuNanos,
  kUserTicks,
  kSystemTicks,
  kBytesRead,
  kBytesWritten,
  kMinorFaultCount,
  kMajorFaultCount,
  kTreeCounterCount
};

struct TreeCounts : std::array<int64_t, kTreeCounterCount> {
  TreeCounts& operator+=(const TreeCounts& other) {
    for (int counter = 0; counter < kTreeCounterCount; counter++) (*this)[counter] += other[counter];
    return *this;
  }
};

// Adds up what the processes that have left a tree used. There are two ways to count it. Each can be too low
// and neither can be too high, so the larger is used:
//  - What each process had used when it was last read. This misses its final moments, and the processes that
//    were never read.
//  - What the living processes report for the children that they have reaped. This is rounded down to ticks,
//    and misses the processes that "escaped": those reaped by a process outside the tree, or by nobody
//    because their parent ignores SIGCHLD.
class Ledger {
 public:
  const TreeCounts& departed() const { return departed_; }

  void record_exit(const TreeCounts& own, const TreeCounts& reaped, bool is_known_to_escape) {
    departed_ += own;
    if (!is_known_to_escape) return;
    escaped_ += own;
    escaped_ += reaped;
  }

  // `reaped` must not include any process that is still counted as living.
  void record_reaped(const TreeCounts& reaped) {
    for (int counter = 0; counter < kTreeCounterCount; counter++) {
      departed_[counter] = std::max(departed_[counter], reaped[counter] + escaped_[counter]);
    }
  }

  // Whether all that the departed used can have been reaped by the living, or is known to have escaped.
  bool is_explained_by(const TreeCounts& most_reaped) const {
    for (int counter = 0; counter < kTreeCounterCount; counter++) {
      if (departed_[counter] > most_reaped[counter] + escaped_[counter]) return false;
    }
    return true;
  }

  // Records as escaped whatever the departed used beyond `most_reaped`, the most that the living can have
  // reaped. Otherwise the same amount of what they reap later would be missed.
  void infer_escapes(const TreeCounts& most_reaped) {
    for (int counter = 0; counter < kTreeCounterCount; counter++) {
      escaped_[counter] = std::max(escaped_[counter], departed_[counter] - most_reaped[counter]);
    }
  }

 private:
  TreeCounts departed_{};
  TreeCounts escaped_{};
};

}  // namespace isometer
