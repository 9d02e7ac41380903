#pragma once

#include <cstdint>
#include <vector>

namespace isometer {

// None if the kernel's list cannot be read.
std::vector<int> online_cpus();

// Those that are online, and those that could be brought online without adding hardware.
std::vector<int> present_cpus();

// Changes when the list of online CPUs does. All callers share one reading of the list, which is repeated
// once it is older than `max_age_ns`. A CPU that goes offline and returns between two readings is not
// noticed.
uint64_t hotplug_generation(int64_t max_age_ns);

struct CpuList {
  uint64_t generation;
  std::vector<int> online;
};

// The last of those readings.
CpuList last_cpu_list();

}  // namespace isometer
