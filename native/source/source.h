#pragma once

#include <memory>
#include <string>
#include <vector>

#include "reading/keyed_rows.h"

namespace isometer {

class CgroupRound;

// What is known of a target besides its numbers.
struct TargetNotes {
  // Empty unless the kernel names the target.
  std::string name;
  bool counts_user_mode_only = false;
  bool uses_bpf = false;

  bool operator==(const TargetNotes&) const = default;
};

// A metric that a source reads, and the column that it goes to.
struct MetricColumn {
  Metric metric;
  uint32_t column;
  // What an earlier source of the same target last gave for this column, if one did.
  double floor = kAbsent;
};
using MetricColumns = std::vector<MetricColumn>;

inline MetricSet metrics_of(const MetricColumns& columns) {
  MetricSet metrics;
  for (const MetricColumn& column : columns) metrics.set(column.metric);
  return metrics;
}

// How many columns a target has, and the families of its children.
struct RowLayout {
  size_t columns = 0;
  std::vector<FamilyColumns> families = {};
};

// One reading of one target, by column. A value is kAbsent until a source sets it.
struct Sample {
  explicit Sample(const RowLayout& layout)
      : values(layout.columns, kAbsent), absences(layout.columns), children(layout.families) {}

  // Copies `columns` from the row, and returns how many have a value. Two sources may both give a counter
  // that each can only undercount. The larger then stands, and it does not fall when the first source fails.
  size_t fill(const Row& row, MetricColumns& columns) {
    size_t present = 0;
    for (auto& [metric, column, floor] : columns) {
      if (!std::isnan(values[column])) floor = values[column];
      if (double value = row[metric]; std::isnan(value)) {
        absences[column] = row.absence(metric);
      } else {
        values[column] = floor > value ? floor : value;
        present++;
      }
    }
    return present;
  }

  std::vector<double> values;
  std::vector<Reason> absences;
  KeyedRows children;
  // Set while many cgroups are read together, which can then share some of the work.
  CgroupRound* round = nullptr;
  // Set by a source that may wait before it reads the counters, so that the wait does not shift their time.
  int64_t waited_until_ns = 0;
  TargetNotes notes;
};

enum class Life { kContinues, kEnded };

// Fills some of a target's columns, and lists its children. This is the only way to read a process tree, a
// cgroup or the host, on a tick or on demand. It is called from any thread but one at a time, and may block.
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
