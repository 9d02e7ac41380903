#pragma once

#include <memory>

#include "proc/process_feed.h"
#include "profile/profiler.h"

namespace isometer {

// Each loads isometer-trace.so from beside the addon, the first time, and opens something with it. It returns
// null and sets `failure` if either cannot be done. It can block.
std::unique_ptr<ProcessFeed> open_process_feed(const ProcessFeedOptions& options, FeedFailure& failure);
std::unique_ptr<Profiler> open_profiler(const ProfilerOptions& options, FeedFailure& failure);

}  // namespace isometer
