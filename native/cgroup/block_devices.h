#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace isometer {

// Every device that I/O to `device` is passed down to: a partition's disk, and the members of a
// device-mapper or RAID device, to any depth. `sysfs` is where that is mounted.
std::vector<dev_t> devices_beneath(const std::string& sysfs, dev_t device);

// The disks backed by hardware, real or emulated, that have been read or written since boot.
std::vector<dev_t> disks_in_use(const std::string& sysfs);

}  // namespace isometer
