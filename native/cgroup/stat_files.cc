#include "cgroup/stat_files.h"

#include "reading/text.h"

namespace isometer {
namespace {

double working_set(double current_bytes, double inactive_file_bytes) {
  double bytes = current_bytes - inactive_file_bytes;
  return bytes < 0 ? 0 : bytes;
}

// Before Linux 5.18 there is no total, and each version lists more of the parts.
double kernel_bytes_v2(std::string_view memory_stat) {
  double total = keyed_count(memory_stat, "kernel");
  if (!std::isnan(total)) return total;
  total = keyed_count(memory_stat, "kernel_stack") + keyed_count(memory_stat, "slab");
  for (std::string_view key : {"pagetables", "percpu"}) {
    if (!find_line(memory_stat, key).empty()) total += keyed_count(memory_stat, key);
  }
  return total;
}

}  // namespace

void parse_cpu_time_v2(std::string_view cpu_stat, Row& row) {
  double user = keyed_count(cpu_stat, "user_usec");
  double system = keyed_count(cpu_stat, "system_usec");
  if (std::isnan(user + system)) return;
  row[kUserSeconds] = user / 1e6;
  row[kSystemSeconds] = system / 1e6;
}

void parse_throttling_v2(std::string_view cpu_stat, Row& row) {
  row[kPeriods] = keyed_count(cpu_stat, "nr_periods");
  row[kThrottledPeriods] = keyed_count(cpu_stat, "nr_throttled");
  row[kThrottledSeconds] = keyed_count(cpu_stat, "throttled_usec") / 1e6;
}

void parse_throttling_v1(std::string_view cpu_stat, Row& row) {
  row[kPeriods] = keyed_count(cpu_stat, "nr_periods");
  row[kThrottledPeriods] = keyed_count(cpu_stat, "nr_throttled");
  row[kThrottledSeconds] = keyed_count(cpu_stat, "throttled_time") / 1e9;
}

void parse_memory_stat_v2(std::string_view memory_stat, Row& row) {
  row[kAnonBytes] = keyed_count(memory_stat, "anon");
  row[kFileBytes] = keyed_count(memory_stat, "file");
  row[kMappedFileBytes] = keyed_count(memory_stat, "file_mapped");
  row[kKernelBytes] = kernel_bytes_v2(memory_stat);
  row[kWorkingSetBytes] = working_set(row[kCurrentBytes], keyed_count(memory_stat, "inactive_file"));
  parse_faults(memory_stat, "pgfault", "pgmajfault", row);
}

void parse_memory_stat_v1(std::string_view memory_stat, Row& row) {
  // The cgroup's own counts come first, then the totals that include its descendants.
  std::string_view totals = memory_stat.substr(std::min(memory_stat.find("total_"), memory_stat.size()));
  row[kAnonBytes] = keyed_count(totals, "total_rss");
  row[kFileBytes] = keyed_count(totals, "total_cache");
  row[kMappedFileBytes] = keyed_count(totals, "total_mapped_file");
  row[kSwapBytes] = keyed_count(totals, "total_swap");
  row[kWorkingSetBytes] = working_set(row[kCurrentBytes], keyed_count(totals, "total_inactive_file"));
  parse_faults(totals, "total_pgfault", "total_pgmajfault", row);
}

void parse_faults(std::string_view text, std::string_view all_key, std::string_view major_key, Row& row) {
  row[kMajorFaults] = keyed_count(text, major_key);
  row[kMinorFaults] = keyed_count(text, all_key) - row[kMajorFaults];
}

double parse_stall_seconds(std::string_view pressure, std::string_view kind) {
  constexpr std::string_view kKey = "total=";
  std::string_view line = find_line(pressure, kind);
  size_t start = line.find(kKey);
  return start == line.npos ? kAbsent : parse_count(line.substr(start + kKey.size())) / 1e6;
}

}  // namespace isometer
