#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace isometer {

// From /proc/PID/stat, described in proc_pid_stat(5). `reaped_` fields cover children that were waited for.
struct ProcessStat {
  char state = 0;
  pid_t parent = 0;
  pid_t session = 0;
  bool is_exiting = false;
  bool has_reaped = false;
  int64_t user_ticks = 0;
  int64_t system_ticks = 0;
  int64_t reaped_user_ticks = 0;
  int64_t reaped_system_ticks = 0;
  int64_t threads = 0;
  int64_t start_ticks = 0;
  int64_t rss_pages = 0;

  bool is_being_reaped() const { return state == 'X' || threads == 0; }

  // A main thread that has exited shows as a zombie, and is counted, while other threads run on.
  int64_t live_threads() const { return state == 'Z' && threads > 0 ? threads - 1 : threads; }
};

// From /proc/PID/io, described in proc_pid_io(5).
struct ProcessIo {
  int64_t read_bytes = 0;
  int64_t write_bytes = 0;
};

std::optional<ProcessStat> parse_process_stat(std::string_view text);
std::optional<ProcessIo> parse_process_io(std::string_view text);

// Appends the pids of /proc/PID/task/TID/children.
void parse_children(std::string_view text, std::vector<pid_t>& children);

}  // namespace isometer
