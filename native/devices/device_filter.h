#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace isometer {

// Closes the character devices major:0 to major:(minors - 1), but for `open_minors`. It leaves every other
// device to the rules that were there.
struct DeviceFilter {
  uint32_t major;
  uint32_t minors;
  std::vector<uint32_t> open_minors;
};

// Attaches the filter to a v2 cgroup as a BPF program, in place of the one that an earlier call attached,
// from this process or another. It stays until the cgroup is removed.
void set_device_filter(const std::string& cgroup, const DeviceFilter& filter);

}  // namespace isometer
