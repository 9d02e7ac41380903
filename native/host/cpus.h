#pragma once

#include <map>
#include <string_view>

#include "reading/keyed_rows.h"

namespace isometer {

// One line of /proc/stat, in clock ticks. `system` includes `interrupt`. See proc_stat(5).
struct CpuTicks {
  double user, system, interrupt, idle, iowait, steal;
};

// From the numbers that follow `cpu` or `cpuN`. Those that are missing or malformed are absent.
CpuTicks parse_cpu_ticks(std::string_view numbers);

// Turns successive texts of /proc/stat into the CPU time of the host and of each CPU that is online. The
// kernel's iowait, idle and steal times can fall. These never do.
class Cpus {
 public:
  void parse(std::string_view stat, Row& host, KeyedRows& children);

 private:
  struct Cpu {
    uint64_t key = 0;
    CpuTicks ticks = {};
    bool is_listed = false;
  };

  void parse_host(std::string_view numbers, size_t online, Row& host);
  void parse_cpu(std::string_view line, KeyedRows& children);

  CpuTicks host_ = {};
  size_t online_ = 0;
  double iowait_offset_ = 0;
  std::map<unsigned, Cpu> cpus_;
  uint64_t last_key_ = 0;
};

}  // namespace isometer
