#pragma once

#include <string>
#include <vector>

#include "cgroup/cgroup.h"
#include "cgroup/io_files.h"
#include "reading/metrics.h"

namespace isometer {

// A cgroup's I/O, for each device and in total.
class IoReader {
 public:
  explicit IoReader(std::string sysfs) : sysfs_(std::move(sysfs)) {}

  void read(const Cgroup& cgroup, Row& row);

  // As of the last read that gave totals.
  const std::vector<DeviceIo>& devices() const { return devices_; }

  void omit_operations() { reads_operations_ = false; }
  void keep_no_files() {
    bytes_file_.never_keep();
    operations_file_.never_keep();
  }
  bool holds_a_file() const { return bytes_file_.is_open(); }

 private:
  // A device and those beneath it, by their places in `devices_`.
  struct Stack {
    size_t upper;
    std::vector<size_t> beneath;
  };

  Reason read_v1(const Cgroup& cgroup);
  Reason read_v2(const Cgroup& cgroup);
  bool is_time_to_ask_again();
  bool is_v1_counting_lately(const Cgroup& cgroup);
  bool is_v1_counting(const Cgroup& cgroup);
  void find_stacks();
  double total(double DeviceIo::*bytes);

  std::string sysfs_;
  KernelFile bytes_file_;
  KernelFile operations_file_;
  std::vector<DeviceIo> devices_;
  bool reads_operations_ = true;
  bool v1_counting_ = false;
  size_t busy_devices_ = 0;
  int64_t ask_again_ns_ = 0;
  // The lowest first. They hold while the same devices are listed as in `stacked_devices_`.
  std::vector<Stack> stacks_;
  std::vector<dev_t> stacked_devices_;
  std::vector<double> bytes_left_;
};

}  // namespace isometer
