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

// What the processes that have left a tree used. There are two accounts of it, each of which can fall short
// but never overshoot, so the larger is the best:
//  - what each had used when last seen, which misses its final moments and those never seen at all;
//  - what the living have reaped, which is rounded down to ticks and misses those that "escaped": reaped by
//    a process outside the tree, or by nobody because their parent ignores SIGCHLD.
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

  bool is_explained_by(const TreeCounts& most_reaped) const {
    for (int counter = 0; counter < kTreeCounterCount; counter++) {
      if (departed_[counter] > most_reaped[counter] + escaped_[counter]) return false;
    }
    return true;
  }

  // What the living cannot have reaped has escaped. Left unrecorded, it would hide as much again of what they
  // reap later.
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
