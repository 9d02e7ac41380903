#pragma once

#include <map>
#include <optional>
#include <string>

#include "reading/keyed_rows.h"

namespace isometer {

// One line of /proc/diskstats. See the kernel's admin-guide/iostats.
struct DiskStats {
  std::string_view name;
  double reads, read_bytes, read_wait_ms;
  double writes, write_bytes, write_wait_ms;
  double busy_ms;
};

// Nothing if the line is malformed.
std::optional<DiskStats> parse_disk_stats(std::string_view line);

// Turns successive texts of /proc/diskstats into a child for each whole disk, stacked ones included.
class Disks {
 public:
  explicit Disks(std::string sysfs) : sysfs_(std::move(sysfs)) {}

  void parse(std::string_view diskstats, KeyedRows& children);

 private:
  // The kernel prints milliseconds in 32 bits, which a deep queue fills within hours.
  struct WrappingTime {
    double total_ms = 0;
    double seconds_after(double printed_ms);
  };

  struct Disk {
    uint64_t key = 0;
    bool is_partition = false;
    bool is_spare = false;
    // Its queue/iostats was 0, and its counts have not moved since. Some stacked devices count even so.
    bool is_uncounted = false;
    bool is_listed = false;
    double operations = 0;
    WrappingTime busy = {}, read_wait = {}, write_wait = {};
  };

  Disk describe(const DiskStats& stats);

  std::string sysfs_;
  std::map<std::string, Disk, std::less<>> disks_;
  uint64_t last_key_ = 0;
};

}  // namespace isometer
