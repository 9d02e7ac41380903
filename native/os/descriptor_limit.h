#pragma once

#include <sys/resource.h>

namespace isometer {

inline rlim_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

// Nothing of ours stays open at or above this number, which leaves a quarter to the host program. Descriptors
// are handed out lowest first, so it holds across all our threads and all kinds of reader.
inline rlim_t descriptor_ceiling(rlim_t limit = descriptor_limit()) { return limit - limit / 4; }

}  // namespace isometer
