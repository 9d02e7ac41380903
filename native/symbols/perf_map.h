#pragma once

#include <cstdint>
#include <string_view>

#include "os/unique_fd.h"

namespace isometer {

// The names that a JIT appends to /tmp/perf-PID.map, by absolute address. Where entries overlap, the later
// wins.
class PerfMap {
 public:
  explicit PerfMap(UniqueFd file);

  // Reads the lines that were added since the last call.
  void refresh();

  // As the JIT wrote it, or empty. It is valid until the next `refresh`.
  std::string_view name_at(uint64_t address) const;
};

}  // namespace isometer
