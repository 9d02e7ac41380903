#pragma once

#include <string>
#include <vector>

#include "host/cpus.h"
#include "host/disks.h"
#include "reading/kernel_file.h"

namespace isometer {

struct HostFileSource;

// Reads the statistics of the whole machine, from only the files that `metrics` and the children need. One
// thread at a time.
class HostReader {
 public:
  explicit HostReader(MetricSet metrics, std::string procfs = "/proc", std::string sysfs = "/sys");

  void read(Row& row, KeyedRows& children);

 private:
  struct OpenSource {
    const HostFileSource* source;
    KernelFile file;
  };

  void count_processes(Row& row);

  MetricSet metrics_;
  std::string procfs_;
  std::vector<OpenSource> sources_;
  KernelFile stat_file_;
  KernelFile diskstats_file_{kLongLineBytes};
  Cpus cpus_;
  Disks disks_;
};

}  // namespace isometer
