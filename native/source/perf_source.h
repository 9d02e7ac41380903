#pragma once

#include <memory>
#include <string>
#include <vector>

#include "perf/counter_set.h"
#include "proc/process_tree.h"
#include "source/source.h"

namespace isometer {

struct PerfSourceOptions {
  // A cgroup's directory. If it is empty, the process `pid` is counted as `tree` describes.
  std::string cgroup;
  pid_t pid = 0;
  ProcessTreeOptions tree;
  // The process is held before exec, and is counted from there.
  bool start_on_exec = false;
  std::vector<GroupSpec> groups;
  // For each event, how many counts make one of its unit.
  std::vector<double> counts_per_unit;
  // From here, each event has two columns: its total, and its coverage since the row before.
  size_t first_column = 0;
};

// Starts counting at its first read.
std::unique_ptr<Source> make_perf_source(PerfSourceOptions options);

}  // namespace isometer
