#pragma once

#include <cstdint>
#include <ctime>

namespace isometer {

constexpr int64_t kNanosPerMilli = 1'000'000;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

inline int64_t to_nanos(timespec time) { return time.tv_sec * kNanosPerSecond + time.tv_nsec; }

inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return to_nanos(now);
}

inline timespec to_timespec(int64_t nanos) { return {nanos / kNanosPerSecond, nanos % kNanosPerSecond}; }

// The coarse clock advances at scheduler ticks.
inline double scheduler_tick_seconds() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return resolution.tv_nsec / 1e9;
}

}  // namespace isometer
