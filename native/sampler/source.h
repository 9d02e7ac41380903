#pragma once

#include <memory>
#include <string>
#include <vector>

#include "reading/metrics.h"

namespace isometer {

// What is known of a target besides its numbers.
struct TargetNotes {
  // Empty unless the kernel names the target.
  std::string name;
  bool counts_user_mode_only = false;

  bool operator==(const TargetNotes&) const = default;
};

// One reading of one target, by column. A value is kAbsent until a source sets it.
struct Sample {
  explicit Sample(size_t columns) : values(columns, kAbsent), absences(columns) {}

  std::vector<double> values;
  std::vector<Reason> absences;
  TargetNotes notes;
};

enum class Life { kContinues, kEnded };

// Fills some of a target's columns. It is called from any thread but one at a time, and it may block.
class Source {
 public:
  // This much of a source is fetched ahead of its read, so what every read needs should come first.
  static constexpr size_t kHotBytes = 320;

  virtual ~Source() = default;

  // If so, its first read and its destruction are kept off the thread that keeps time.
  virtual bool is_slow_to_open() const { return false; }

  // Fetches what else the next read will need from memory. It must not block.
  virtual void prefetch_for_read() const {}

  virtual Life read(Sample& sample) = 0;
};

using Sources = std::vector<std::unique_ptr<Source>>;

}  // namespace isometer
