#pragma once

#include <napi.h>

#include "cgroup/cgroup.h"
#include "perf/counter_set.h"
#include "source/posted_source.h"

namespace isometer {

using SharedPostbox = std::shared_ptr<Postbox>;

// From an array of names. Throws a TypeError on one that no reader knows.
std::vector<Metric> metrics_from(Napi::Value names);

// These three read the `RowLayout`, `SourceSpec` and `CgroupSources` of lib/native/source.ts.
RowLayout layout_from(Napi::Object layout);
Sources sources_from(Napi::Value sources, size_t columns);
Cgroups cgroups_from(Napi::Object cgroups);

// Several times as many as there are tracepoints.
constexpr int64_t kMostEvents = 1 << 15;

// From an array of the `CounterGroup` of lib/native/perf.ts.
std::vector<GroupSpec> groups_from(Napi::Value groups, size_t event_count);

}  // namespace isometer
