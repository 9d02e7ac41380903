#pragma once

#include "proc/process_feed.h"

namespace isometer {

// A feed from perf's records of forks, execs and exits, which needs no privilege unless it follows the host.
// The caller deletes it. Throws a SystemError.
ProcessFeed* open_perf_feed(const ProcessFeedOptions& options);

}  // namespace isometer
