#pragma once

#include <memory>

#include "proc/process_feed.h"

namespace isometer {

// Loads isometer-trace.so from beside the addon, the first time, and opens a feed. Returns null and sets
// `failure` if either cannot be done. It can block.
std::unique_ptr<ProcessFeed> open_process_feed(const ProcessFeedOptions& options, FeedFailure& failure);

}  // namespace isometer
