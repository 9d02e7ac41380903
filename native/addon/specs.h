#pragma once

#include <napi.h>

#include "perf/counter_set.h"
#include "source/posted_source.h"

namespace isometer {

using SharedPostbox = std::shared_ptr<Postbox>;

// These two read the `RowLayout` and `SourceSpec` of lib/native/source.ts.
RowLayout layout_from(Napi::Object layout);
Sources sources_from(Napi::Value sources, size_t columns);

// Several times as many as there are tracepoints.
constexpr int64_t kMostEvents = 1 << 15;

// From an array of the `CounterGroup` of lib/native/perf.ts.
std::vector<GroupSpec> groups_from(Napi::Value groups, size_t event_count);

}  // namespace isometer
