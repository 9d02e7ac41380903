#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "os/clock.h"
#include "reading/kernel_file.h"

namespace isometer {

// The units in which /proc gives times and sizes.
inline const int64_t kNanosPerTick = kNanosPerSecond / sysconf(_SC_CLK_TCK);
inline const int64_t kPageBytes = sysconf(_SC_PAGESIZE);

// A pid as text, on the stack.
class Digits {
 public:
  explicit Digits(pid_t pid) : length_(std::to_chars(text_, text_ + sizeof text_, pid).ptr - text_) {}
  operator std::string_view() const { return {text_, length_}; }

 private:
  char text_[12];
  size_t length_;
};

inline Path process_path(pid_t pid, std::string_view file) { return {"/proc/", Digits(pid), "/", file}; }

inline Path thread_path(pid_t pid, pid_t thread, std::string_view file) {
  return {"/proc/", Digits(pid), "/task/", Digits(thread), "/", file};
}

inline bool means_gone(int error) { return error == ENOENT || error == ESRCH; }

// From /proc/PID/stat, described in proc_pid_stat(5). `reaped_` fields cover children that were waited for.
struct ProcessStat {
  // Ends in a zero byte. The longer names of kernel threads are cut short.
  std::array<char, 16> name{};
  char state = 0;
  pid_t parent = 0;
  pid_t session = 0;
  bool is_exiting = false;
  bool is_kernel_thread = false;
  // False from its fork or clone until its first exec, and where no flags are shown, as under gVisor.
  bool has_called_exec = false;
  bool has_reaped = false;
  int64_t minor_faults = 0;
  int64_t reaped_minor_faults = 0;
  int64_t major_faults = 0;
  int64_t reaped_major_faults = 0;
  int64_t user_ticks = 0;
  int64_t system_ticks = 0;
  int64_t reaped_user_ticks = 0;
  int64_t reaped_system_ticks = 0;
  int64_t threads = 0;
  int64_t start_ticks = 0;

  bool is_being_reaped() const { return state == 'X' || threads == 0; }

  // A main thread that has exited shows as a zombie, and is counted, while other threads run on.
  int64_t live_threads() const { return state == 'Z' && threads > 0 ? threads - 1 : threads; }
};

// From /proc/PID/statm, described in proc_pid_statm(5). The kernel counts resident pages on each CPU apart.
// Recent kernels add up those counts for this file, but never for /proc/PID/stat, whose figure is too low.
struct ProcessMemory {
  int64_t virtual_pages = 0;
  int64_t resident_pages = 0;
  // The resident pages that are those of files or of shared memory.
  int64_t file_pages = 0;
};

// From /proc/PID/io, described in proc_pid_io(5).
struct ProcessIo {
  int64_t read_bytes = 0;
  int64_t write_bytes = 0;
};

// From /proc/PID/task/TID/schedstat: the time that a thread has run, and has waited on a run queue.
struct Schedstat {
  int64_t run_ns = 0;
  int64_t wait_ns = 0;
};

struct ContextSwitches {
  int64_t voluntary = 0;
  int64_t involuntary = 0;
};

std::optional<ProcessStat> parse_process_stat(std::string_view text);
std::optional<ProcessMemory> parse_process_memory(std::string_view statm);
std::optional<ProcessIo> parse_process_io(std::string_view text);
std::optional<int64_t> parse_peak_rss_bytes(std::string_view status);
std::optional<ContextSwitches> parse_context_switches(std::string_view status);
std::optional<Schedstat> parse_schedstat(std::string_view schedstat);
std::optional<int64_t> parse_pss_bytes(std::string_view smaps_rollup);

// When a process started, on our monotonic clock. It is rounded down to a tick, and is never 0.
int64_t monotonic_start_ns(const ProcessStat& stat);

// Appends the pids of /proc/PID/task/TID/children, or of a cgroup's cgroup.procs.
void parse_children(std::string_view text, std::vector<pid_t>& children);

}  // namespace isometer
