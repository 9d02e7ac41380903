#pragma once

#include <string_view>

#include "os/unique_fd.h"

namespace isometer {

// Opens a regular file for reading, as a process whose root directory is `root` would find it: neither an
// absolute symbolic link nor `..` leads out of that directory. Anything else, such as a FIFO or a device, is
// refused. It does what openat2's RESOLVE_IN_ROOT does, which kernels before 5.6 lack.
UniqueFd open_beneath(int root, std::string_view path);

}  // namespace isometer
