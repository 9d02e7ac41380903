#pragma once

#include <string>
#include <vector>

#include "reading/kernel_file.h"
#include "reading/metrics.h"

namespace isometer {

struct HostFileSource;

// Reads the statistics of the whole machine, from only the files that `metrics` need. One thread at a time.
class HostReader {
 public:
  explicit HostReader(MetricSet metrics, std::string procfs = "/proc");

  void read(Row& row);

 private:
  struct OpenSource {
    const HostFileSource* source;
    KernelFile file;
  };

  void count_processes(Row& row);

  MetricSet metrics_;
  std::string procfs_;
  std::vector<OpenSource> sources_;
};

}  // namespace isometer
