#include "cgroup/stat_files.h"

#include <cerrno>

#include "reading/text.h"

namespace isometer {
namespace {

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
  row[kActiveFileBytes] = keyed_count(memory_stat, "active_file");
  row[kInactiveFileBytes] = keyed_count(memory_stat, "inactive_file");
  row[kWorkingSetBytes] = rest_of(row[kCurrentBytes], row[kInactiveFileBytes]);
  parse_faults(memory_stat, "pgfault", "pgmajfault", row);
}

void parse_memory_stat_v1(std::string_view memory_stat, Row& row) {
  // The cgroup's own counts come first, then the totals that include its descendants.
  std::string_view totals = memory_stat.substr(std::min(memory_stat.find("\ntotal_"), memory_stat.size()));
  row[kAnonBytes] = keyed_count(totals, "total_rss");
  row[kFileBytes] = keyed_count(totals, "total_cache");
  row[kMappedFileBytes] = keyed_count(totals, "total_mapped_file");
  row[kSwapBytes] = keyed_count(totals, "total_swap");
  row[kActiveFileBytes] = keyed_count(totals, "total_active_file");
  row[kInactiveFileBytes] = keyed_count(totals, "total_inactive_file");
  row[kWorkingSetBytes] = rest_of(row[kCurrentBytes], row[kInactiveFileBytes]);
  parse_faults(totals, "total_pgfault", "total_pgmajfault", row);
}

void parse_faults(std::string_view text, std::string_view all_key, std::string_view major_key, Row& row) {
  row[kMajorFaults] = keyed_count(text, major_key);
  row[kMinorFaults] = rest_of(keyed_count(text, all_key), row[kMajorFaults]);
}

void parse_limit(std::string_view text, Metric metric, double units_per_value, Row& row) {
  // v1 writes "no limit" as -1, or as a number near 2^63.
  constexpr double kUnlimited = 0x1p62;
  std::string_view word = take_word(text);
  double limit = parse_count(word);
  if (word == "max" || word == "-1" || limit >= kUnlimited) {
    row.explain(metric_set({metric}), Reason::kNoLimit);
  } else {
    row[metric] = limit / units_per_value;
  }
}

void parse_cpu_max(std::string_view cpu_max, Row& row) {
  parse_limit(take_word(cpu_max), kCpuQuota, 1e6, row);
  row[kCpuPeriod] = parse_count(cpu_max) / 1e6;
}

// Runtimes set log10(weight) = (l^2 + 125 l - 126) / 612, where l is log2(shares). This solves for l.
void parse_cpu_weight(std::string_view cpu_weight, Row& row) {
  double weight = parse_count(cpu_weight);
  // An idle cgroup's weight reads as 0.
  double exponent = (std::sqrt(125 * 125 + 4 * (612 * std::log10(weight == 0 ? 1 : weight) + 126)) - 125) / 2;
  row[kCpuShares] = std::round(std::exp2(exponent));
}

double parse_stall_seconds(std::string_view pressure, std::string_view kind) {
  constexpr std::string_view kKey = "total=";
  std::string_view line = find_line(pressure, kind);
  size_t start = line.find(kKey);
  return start == line.npos ? kAbsent : parse_count(line.substr(start + kKey.size())) / 1e6;
}

}  // namespace isometer
