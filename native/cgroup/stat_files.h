#pragma once

#include <string_view>

#include "reading/metrics.h"

namespace isometer {

// Each sets the metrics that its file holds, and leaves absent those that are missing or malformed.
// The files are described in the kernel's admin-guide/cgroup-v2 and admin-guide/cgroup-v1.

void parse_cpu_time_v2(std::string_view cpu_stat, Row& row);
void parse_throttling_v2(std::string_view cpu_stat, Row& row);
void parse_throttling_v1(std::string_view cpu_stat, Row& row);

// The working set is derived from kCurrentBytes, which must be in `row` already.
void parse_memory_stat_v2(std::string_view memory_stat, Row& row);
void parse_memory_stat_v1(std::string_view memory_stat, Row& row);

// A limit that is not set is absent, with ERANGE.
void parse_limit(std::string_view text, Metric metric, double units_per_value, Row& row);
void parse_cpu_max(std::string_view cpu_max, Row& row);
void parse_cpu_weight(std::string_view cpu_weight, Row& row);

// Seconds stalled, from the line of a pressure file that starts with `kind`: "some" or "full".
double parse_stall_seconds(std::string_view pressure, std::string_view kind);

template <Metric some, Metric full>
void parse_pressure(std::string_view text, Row& row) {
  row[some] = parse_stall_seconds(text, "some");
  row[full] = parse_stall_seconds(text, "full");
}

// The first count includes the second.
void parse_faults(std::string_view text, std::string_view all_key, std::string_view major_key, Row& row);

}  // namespace isometer
