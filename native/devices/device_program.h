#pragma once

#include <linux/bpf.h>

#include <vector>

#include "devices/device_filter.h"

namespace isometer {

// The filter as a program of type BPF_PROG_TYPE_CGROUP_DEVICE.
std::vector<bpf_insn> compile_device_filter(const DeviceFilter& filter);

}  // namespace isometer
