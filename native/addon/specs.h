#pragma once

#include <napi.h>

#include "cgroup/cgroup.h"
#include "perf/counter_set.h"

namespace isometer {

// From the `CgroupSources` of lib/native/cgroup.ts.
Cgroups cgroups_from(Napi::Object cgroups);

// Several times as many as there are tracepoints.
constexpr int64_t kMostEvents = 1 << 15;

// From an array of the `CounterGroup` of lib/native/perf.ts.
std::vector<GroupSpec> groups_from(Napi::Value groups, size_t event_count);

}  // namespace isometer
