#pragma once

#include <string>
#include <string_view>

namespace isometer {

// Adds to `sum` what `count` makes of `file` in a cgroup and in all beneath it, for files that the kernel
// does not total itself. Returns 0 or an errno.
int sum_over_subtree(const std::string& path, const char* file, double (*count)(std::string_view),
                     double& sum);

// A line for each cgroup beneath `path`, at any depth: its inode, a space, and its path from there, which
// starts with a slash. The kernel allows no newline in a name.
std::string list_subtree(const std::string& path);

}  // namespace isometer
