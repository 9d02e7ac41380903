// Measures and deletes a tree that workloads wrote. Each directory is reached through its parent's
// descriptor, so no link is followed, even one that is swapped in meanwhile, and no path grows too long.
// Entries are handled as they are listed, so memory does not grow with their number. Neither crosses a mount.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace isometer {

// Once this is set, a walk throws ECANCELED at its next entry.
using Cancelled = std::atomic<bool>;

// The space that the contents of a directory take. What cannot be read is left out.
int64_t measure_tree(const std::string& path, const Cancelled& cancelled);

// Deletes `path`, which is relative to the directory `top` and need not exist. It deletes all that it can,
// and then throws the first failure.
void delete_tree(const std::string& top, const std::string& path, const Cancelled& cancelled);

}  // namespace isometer
