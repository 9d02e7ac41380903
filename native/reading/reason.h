#pragma once

#include <cstdint>
#include <string_view>

namespace isometer {

// Each name is a kind of `Reason` in lib/metrics/reasons.ts, which says what it means and words it.
#define ISOMETER_REASONS(X)                       \
  X(kNone, "unread")                              \
  X(kCgroupFile, "cgroup-file")                   \
  X(kHostFile, "host-file")                       \
  X(kProcessFile, "process-file")                 \
  X(kRootFile, "root-file")                       \
  X(kNoLimit, "no-limit")                         \
  X(kIoNotCounted, "io-not-counted")              \
  X(kIoStatsOff, "iostats-off")                   \
  X(kCgroupRemoved, "cgroup-removed")             \
  X(kReaped, "reaped")                            \
  X(kExited, "exited")                            \
  X(kNoMemory, "no-memory")                       \
  X(kNotInGvisor, "not-in-gvisor")                \
  X(kHiddenPids, "hidden-pids")                   \
  X(kSharedNetwork, "shared-network")             \
  X(kNoProcessInNetwork, "no-process-in-network") \
  X(kLinksUnknown, "links-unknown")               \
  X(kStatfsHangs, "statfs-hangs")                 \
  X(kStatfsFailed, "statfs-failed")               \
  X(kNoInodes, "no-inodes")                       \
  X(kEventRefused, "event-refused")               \
  X(kCountingFailed, "counting-failed")           \
  X(kNeverCounted, "never-counted")               \
  X(kCpuHotplug, "cpu-hotplug")                   \
  X(kNothingPosted, "gpu-not-read")               \
  X(kPostExpired, "gpu-stale")                    \
  X(kPosted, "posted")

#define ISOMETER_REASON_ID(id, name) id,
#define ISOMETER_REASON_NAME(id, name) name,
constexpr const char* kReasonNames[] = {ISOMETER_REASONS(ISOMETER_REASON_NAME)};

// Why a value is absent.
struct Reason {
  enum Kind : uint8_t { ISOMETER_REASONS(ISOMETER_REASON_ID) };

  constexpr Reason(Kind why = kNone, int error_number = 0, const char* name = "")
      : kind(why), error(static_cast<uint16_t>(error_number)), file(name) {}

  explicit operator bool() const { return kind != kNone; }
  bool operator==(const Reason& other) const {
    return kind == other.kind && error == other.error && posted == other.posted &&
           (file == other.file || std::string_view(file) == other.file);
  }

  Kind kind;
  // The errno of the call that failed. It is 0 if none did, as when a file was read and lacks the value.
  uint16_t error;
  // For kPosted: the number that the poster gave to its own reason.
  uint32_t posted = 0;
  const char* file;
};

}  // namespace isometer
