#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "os/unique_fd.h"

namespace isometer {

// The names that a JIT appends to /tmp/perf-PID.map, by absolute address. Where entries overlap, the later
// wins.
class PerfMap {
 public:
  // When the names take more memory than `most_bytes`, the oldest are forgotten.
  explicit PerfMap(UniqueFd file, size_t most_bytes = 256 << 20);

  // Reads the lines that were added since the last call, or all of them if the file was written anew.
  void refresh();

  // As the JIT wrote it, or empty. It is valid until the next `refresh`.
  std::string_view name_at(uint64_t address) const;

 private:
  struct Entry {
    uint64_t end;
    // Counts the lines, so that the oldest entries can be told.
    uint64_t line;
    std::string name;
  };
  using Entries = std::map<uint64_t, Entry>;

  bool was_rewritten() const;
  void start_at(uint64_t offset);
  void add_text(std::string_view text);
  void add_line(std::string_view line);
  void add(uint64_t start, uint64_t end, std::string_view name);
  Entries::iterator insert(Entries::iterator before, uint64_t start, Entry entry);
  Entries::iterator erase(Entries::iterator entry);
  void forget_oldest();

  UniqueFd file_;
  size_t most_bytes_;
  // The file's size and time of change at the last refresh.
  std::tuple<int64_t, int64_t, int64_t> version_;
  uint64_t offset_ = 0;
  // The bytes just before `offset_`. If they change, the file was written anew.
  std::string last_bytes_;
  std::string unfinished_line_;
  uint64_t line_count_ = 0;
  // By start. No two overlap, so code that is replaced takes no memory.
  Entries entries_;
  size_t bytes_ = 0;
};

}  // namespace isometer
