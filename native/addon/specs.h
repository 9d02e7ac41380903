#pragma once

#include <napi.h>

#include "cgroup/cgroup.h"
#include "perf/counter_set.h"

namespace isometer {

// From the `CgroupSources` of lib/native/cgroup.ts.
Cgroups cgroups_from(Napi::Object cgroups);

// From the `CounterGroup` of lib/native/perf.ts.
GroupSpec group_from(Napi::Value value);

}  // namespace isometer
