#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace isometer {

// As exec takes arguments and variables. The pointers are into `words`.
std::vector<char*> null_terminated(const std::vector<std::string>& words);

// The workload's environment. libc's setenv searches every entry, which is too slow for many thousands.
class Environment {
 public:
  // Starts as the launcher's own.
  Environment();

  // Each entry is `NAME=value`. They are kept as they are, in order.
  void replace(std::vector<std::string> entries);
  void set(const std::string& name, const std::string& value);
  const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::vector<std::string> entries_;
  // Where each name first appears, among the first `indexed_` entries.
  std::unordered_map<std::string, size_t> positions_;
  size_t indexed_ = 0;
};

}  // namespace isometer
