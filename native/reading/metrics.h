#pragma once

#include <array>
#include <bit>
#include <bitset>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "reading/reason.h"

namespace isometer {

// Each name is that of a row in lib/metrics/table.ts.
#define ISOMETER_METRICS(X)                                \
  X(kUserSeconds, "cpu.userSeconds")                       \
  X(kSystemSeconds, "cpu.systemSeconds")                   \
  X(kIoWaitSeconds, "cpu.iowaitSeconds")                   \
  X(kStealSeconds, "cpu.stealSeconds")                     \
  X(kInterruptSeconds, "cpu.interruptSeconds")             \
  X(kIdleSeconds, "cpu.idleSeconds")                       \
  X(kPeriods, "cpu.periods")                               \
  X(kThrottledPeriods, "cpu.throttledPeriods")             \
  X(kThrottledSeconds, "cpu.throttledSeconds")             \
  X(kCurrentBytes, "memory.currentBytes")                  \
  X(kAvailableBytes, "memory.availableBytes")              \
  X(kTotalBytes, "memory.totalBytes")                      \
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
  X(kReads, "io.reads")                                    \
  X(kWrites, "io.writes")                                  \
  X(kBusySeconds, "io.busySeconds")                        \
  X(kReadWaitSeconds, "io.readWaitSeconds")                \
  X(kWriteWaitSeconds, "io.writeWaitSeconds")              \
  X(kReceivedBytes, "network.receivedBytes")               \
  X(kSentBytes, "network.sentBytes")                       \
  X(kReceivedPackets, "network.receivedPackets")           \
  X(kSentPackets, "network.sentPackets")                   \
  X(kReceiveErrors, "network.receiveErrors")               \
  X(kSendErrors, "network.sendErrors")                     \
  X(kReceiveDrops, "network.receiveDrops")                 \
  X(kSendDrops, "network.sendDrops")                       \
  X(kLoad1, "load.oneMinute")                              \
  X(kLoad5, "load.fiveMinutes")                            \
  X(kLoad15, "load.fifteenMinutes")                        \
  X(kSizeBytes, "fileSystem.sizeBytes")                    \
  X(kFreeBytes, "fileSystem.freeBytes")                    \
  X(kFreeToUsersBytes, "fileSystem.availableBytes")        \
  X(kInodes, "fileSystem.inodes")                          \
  X(kFreeInodes, "fileSystem.freeInodes")                  \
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

// Each name is that of a family of child targets in lib/metrics/table.ts.
#define ISOMETER_FAMILIES(X)      \
  X(kCpu, "perCpu")               \
  X(kDisk, "perDisk")             \
  X(kInterface, "perInterface")   \
  X(kFileSystem, "perFileSystem") \
  X(kThread, "perThread")

#define ISOMETER_ID(id, name) id,
#define ISOMETER_NAME(id, name) name,
enum Metric { ISOMETER_METRICS(ISOMETER_ID) kMetricCount };
constexpr std::string_view kMetricNames[] = {ISOMETER_METRICS(ISOMETER_NAME)};
enum class Family { ISOMETER_FAMILIES(ISOMETER_ID) };
constexpr std::string_view kFamilyNames[] = {ISOMETER_FAMILIES(ISOMETER_NAME)};

using MetricSet = std::bitset<kMetricCount>;

template <typename Metrics = std::initializer_list<Metric>>
MetricSet metric_set(const Metrics& metrics) {
  MetricSet set;
  for (Metric metric : metrics) set.set(metric);
  return set;
}

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

// The kernel updates its counts apart, so a part can read a little above its whole. Absent if either is.
inline double rest_of(double whole, double part) { return part > whole ? 0 : whole - part; }

// What a reader found for one target or one child. Values are in the unit that the metric's name gives, and
// exact up to 2^53. Only the entries that are used are ever written, so its cost does not grow with the
// table.
class Row {
 public:
  Row() {}

  double operator[](Metric metric) const { return used_[metric] ? values_[metric] : kAbsent; }
  double& operator[](Metric metric) {
    if (!used_[metric]) values_[metric] = kAbsent;
    used_[metric] = true;
    return values_[metric];
  }

  Reason absence(Metric metric) const { return explained_[metric] ? absences_[metric] : Reason(); }

  void clear() { used_ = explained_ = {}; }

  // Gives a reason to those of `metrics` that have neither a value nor a reason yet.
  void explain(MetricSet metrics, Reason reason) {
    constexpr int kWordBits = 64;
    metrics &= ~explained_;
    for (int first = 0; first < kMetricCount; first += kWordBits, metrics >>= kWordBits) {
      for (auto rest = (metrics & MetricSet(~0ULL)).to_ullong(); rest != 0; rest &= rest - 1) {
        int metric = first + std::countr_zero(rest);
        if (used_[metric] && !std::isnan(values_[metric])) continue;
        explained_[metric] = true;
        std::construct_at(&absences_[metric], reason);
      }
    }
  }

 private:
  MetricSet used_;
  MetricSet explained_;
  double values_[kMetricCount];
  // The union keeps them from being initialised.
  union {
    Reason absences_[kMetricCount];
  };
};

}  // namespace isometer
