#pragma once

#include <linux/perf_event.h>

#include <cstdint>

namespace isometer {

// lib/native/perf.ts has the same values.
enum CounterFlag : uint32_t {
  kExcludeUser = 1 << 0,
  kExcludeKernel = 1 << 1,
  kExcludeHypervisor = 1 << 2,
  kExcludeIdle = 1 << 3,
  kExcludeHost = 1 << 4,
  kExcludeGuest = 1 << 5,
  kPinned = 1 << 6,
  kExclusive = 1 << 7,
  // Count user mode alone if kernel mode is not permitted.
  kUserModeWillDo = 1 << 8,
  // It sees only part of the target's time by design, so scaling would invent counts.
  kUnscaled = 1 << 9,
  // Another encoding of the counter before it, which is opened only if the kernel does not know that one.
  kFallback = 1 << 10,
};

struct CounterSpec {
  // Which result it adds to. A hybrid CPU has a counter on each core type for one event.
  uint32_t event = 0;
  uint32_t type = 0;
  uint64_t config[3] = {};
  uint32_t flags = 0;
};

// Sets which event it is, and in which modes it counts.
inline void describe_event(const CounterSpec& counter, perf_event_attr& attributes) {
  auto has = [&](CounterFlag flag) { return (counter.flags & flag) != 0; };
  attributes.type = counter.type;
  attributes.config = counter.config[0];
  attributes.config1 = counter.config[1];
  attributes.config2 = counter.config[2];
  attributes.exclude_user = has(kExcludeUser);
  attributes.exclude_kernel = has(kExcludeKernel);
  attributes.exclude_hv = has(kExcludeHypervisor);
  attributes.exclude_idle = has(kExcludeIdle);
  attributes.exclude_host = has(kExcludeHost);
  attributes.exclude_guest = has(kExcludeGuest);
}

}  // namespace isometer
