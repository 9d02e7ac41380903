#pragma once

#include <array>
#include <bit>
#include <bitset>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string_view>

#include "reading/reason.h"

namespace isometer {

// Each name is that of a row in lib/metrics/table.ts.
#define ISOMETER_METRICS(X)                                \
  X(kUserSeconds, "cpu.userSeconds")                       \
  X(kSystemSeconds, "cpu.systemSeconds")                   \
  X(kPeriods, "cpu.periods")                               \
  X(kThrottledPeriods, "cpu.throttledPeriods")             \
  X(kThrottledSeconds, "cpu.throttledSeconds")             \
  X(kCurrentBytes, "memory.currentBytes")                  \
  X(kPeakBytes, "memory.peakBytes")                        \
  X(kRssBytes, "memory.rssBytes")                          \
  X(kPssBytes, "memory.pssBytes")                          \
  X(kAnonBytes, "memory.anonBytes")                        \
  X(kFileBytes, "memory.fileBytes")                        \
  X(kMappedFileBytes, "memory.mappedFileBytes")            \
  X(kKernelBytes, "memory.kernelBytes")                    \
  X(kSwapBytes, "memory.swapBytes")                        \
  X(kWorkingSetBytes, "memory.workingSetBytes")            \
  X(kActiveFileBytes, "memory.activeFileBytes")            \
  X(kInactiveFileBytes, "memory.inactiveFileBytes")        \
  X(kLimitHits, "memory.limitHits")                        \
  X(kOomKills, "memory.oomKills")                          \
  X(kReadBytes, "io.readBytes")                            \
  X(kWriteBytes, "io.writeBytes")                          \
  X(kProcesses, "processes")                               \
  X(kThreads, "threads")                                   \
  X(kMinorFaults, "faults.minor")                          \
  X(kMajorFaults, "faults.major")                          \
  X(kVoluntarySwitches, "scheduler.voluntarySwitches")     \
  X(kInvoluntarySwitches, "scheduler.involuntarySwitches") \
  X(kWaitSeconds, "scheduler.waitSeconds")                 \
  X(kCpuSome, "pressure.cpu.someSeconds")                  \
  X(kCpuFull, "pressure.cpu.fullSeconds")                  \
  X(kMemorySome, "pressure.memory.someSeconds")            \
  X(kMemoryFull, "pressure.memory.fullSeconds")            \
  X(kIoSome, "pressure.io.someSeconds")                    \
  X(kIoFull, "pressure.io.fullSeconds")                    \
  X(kCpuQuota, "spec.cpuQuotaSeconds")                     \
  X(kCpuPeriod, "spec.cpuPeriodSeconds")                   \
  X(kCpuShares, "spec.cpuShares")                          \
  X(kCpuTick, "spec.cpuTickSeconds")                       \
  X(kMemoryLimit, "spec.memoryLimitBytes")                 \
  X(kSwapLimit, "spec.swapLimitBytes")                     \
  X(kMemoryReservation, "spec.memoryReservationBytes")     \
  X(kThreadLimit, "spec.threadLimit")

#define ISOMETER_METRIC_ID(id, name) id,
#define ISOMETER_METRIC_NAME(id, name) name,
enum Metric { ISOMETER_METRICS(ISOMETER_METRIC_ID) kMetricCount };
constexpr std::string_view kMetricNames[] = {ISOMETER_METRICS(ISOMETER_METRIC_NAME)};

inline std::optional<Metric> metric_named(std::string_view name) {
  for (int metric = 0; metric < kMetricCount; metric++) {
    if (kMetricNames[metric] == name) return static_cast<Metric>(metric);
  }
  return std::nullopt;
}

using MetricSet = std::bitset<kMetricCount>;
static_assert(kMetricCount <= 64, "Row::explain takes a MetricSet as one word");

template <typename Metrics = std::initializer_list<Metric>>
MetricSet metric_set(const Metrics& metrics) {
  MetricSet set;
  for (Metric metric : metrics) set.set(metric);
  return set;
}

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

// The kernel updates its counts apart, so a part can read a little above its whole. Absent if either is.
inline double rest_of(double whole, double part) { return part > whole ? 0 : whole - part; }

// One reading of one target. Values are in the unit that the metric's name gives, and exact up to 2^53.
struct Row {
  std::array<double, kMetricCount> values;
  std::array<Reason, kMetricCount> absences;

  Row() { clear(); }
  double& operator[](Metric metric) { return values[metric]; }

  void clear() {
    values.fill(kAbsent);
    absences.fill({});
  }

  // Gives a reason to those of `metrics` that have neither a value nor a reason yet.
  void explain(MetricSet metrics, Reason reason) {
    for (auto rest = metrics.to_ullong(); rest != 0; rest &= rest - 1) {
      int metric = std::countr_zero(rest);
      if (std::isnan(values[metric]) && !absences[metric]) absences[metric] = reason;
    }
  }
};

}  // namespace isometer
