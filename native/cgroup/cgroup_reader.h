#pragma once

#include <string>
#include <vector>

#include "cgroup/cgroup.h"
#include "cgroup/cgroup_files.h"
#include "cgroup/io_reader.h"
#include "reading/cpu_split.h"
#include "reading/keyed_rows.h"

namespace isometer {

struct CgroupFileSource;

// Reads the statistics of one group of processes, descendant cgroups included. It touches only the files
// that `metrics` need, and after the first read neither opens nor allocates. One thread at a time.
class CgroupReader {
 public:
  CgroupReader(Cgroups cgroups, MetricSet metrics, std::string sysfs = "/sys");

  void prefetch_for_read() const;

  // A file that cannot be read costs only its own metrics.
  void read(Row& row, KeyedRows& children, CgroupRound* round = nullptr);

  // For one that is seldom read. Each open file holds a page of the kernel's memory.
  void keep_no_files();

  bool holds_a_file() const;

 private:
  struct OpenSource {
    const CgroupFileSource* source;
    bool shares_previous_text;
    KernelFile file;
  };

  bool wants(std::initializer_list<Metric> metrics) const { return (metrics_ & metric_set(metrics)).any(); }
  void read_files(CgroupFiles& files, Row& row);
  void read_io(Row& row, KeyedRows& children);
  void read_cpu_time_v1(Row& row);

  MetricSet metrics_;
  bool reads_cpu_time_v1_;
  bool keeps_files_ = true;
  bool has_opened_files_ = false;
  std::vector<OpenSource> sources_;
  KernelFile processes_file_;
  KernelFile threads_file_;
  KernelFile cpu_total_v1_;
  KernelFile cpu_ticks_v1_;
  double cpu_total_ns_ = 0;
  CpuSplit cpu_split_;
  IoReader io_;
  Cgroups cgroups_;
};

}  // namespace isometer
