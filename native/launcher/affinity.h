#pragma once

#include <sys/types.h>

#include <array>
#include <optional>

namespace isometer {

// The CPUs on which a thread may run, with room for the 8,192 that Linux supports.
using CpuMask = std::array<unsigned long, 8192 / (8 * sizeof(long))>;

// This process's mask, if it is narrower than its cpuset, as under taskset.
std::optional<CpuMask> pinned_cpus();

// For both of these, the kernel cuts the mask down to the thread's cpuset. Thread 0 is the caller.
bool set_affinity(pid_t thread, const CpuMask& mask);
bool allow_every_cpu(pid_t thread);

}  // namespace isometer
