#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace isometer {

// Sums that were made a moment ago, by the path of the file at the top of each.
class SubtreeSums {
 public:
  void note(std::string path, double sum) {
    std::lock_guard lock(mutex_);
    sums_.emplace(std::move(path), sum);
  }

  std::optional<double> find(const std::string& path) const {
    std::lock_guard lock(mutex_);
    auto found = sums_.find(path);
    return found == sums_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, double> sums_;
};

// Adds to `sum` what `count` makes of `file` in a cgroup and in all beneath it, for files that the kernel
// does not total itself. It does not enter a subtree that is in `known`. Returns 0 or an errno.
int sum_over_subtree(const std::string& path, const char* file, double (*count)(std::string_view),
                     double& sum, const SubtreeSums* known = nullptr);

// Gives `take` the text of `file` in a cgroup and in each beneath it. Returns 0 or an errno.
int read_subtree(const std::string& path, const char* file, std::function<void(std::string_view)> take);

// A line for each cgroup beneath `path`, at any depth: its inode, a space, and its path from there, which
// starts with a slash. The kernel allows no newline in a name.
std::string list_subtree(const std::string& path);

}  // namespace isometer
