#pragma once

#include <optional>
#include <vector>

#include "proc/proc_files.h"
#include "proc/threads.h"
#include "reading/kernel_file.h"

namespace isometer {

// One process, and never a later one with the same pid. Functions that return an int give 0 or an errno,
// which is ESRCH once the process has gone.
class Process {
 public:
  explicit Process(pid_t pid) : pid_(pid), threads_(pid) {}

  pid_t pid() const { return pid_; }

  // Fixes which process this is without reading anything. Otherwise the first read_stat does.
  int pin();

  // CPU time of all its threads, past and present. This goes by pid alone: read_stat must vouch for a new
  // value. It lags a running process by up to a scheduler tick.
  std::optional<int64_t> cpu_clock_ns() const;

  int read_stat(ProcessStat& stat);

  // Includes the children that it has reaped.
  int read_io(ProcessIo& io);
  int read_main_thread_io(ProcessIo& io);

  // Takes the lock on the process's memory, and walks all of it. ESRCH also means that it has none.
  int read_pss(int64_t& bytes) const;

  Threads& threads() { return threads_; }

 private:
  int classify(int error) const;
  int64_t rss_pages_of_any_thread() const;

  pid_t pid_;
  std::optional<int64_t> start_ticks_;
  KernelFile stat_file_;
  KernelFile io_file_;
  KernelFile main_thread_io_file_;
  Threads threads_;
};

// False on kernels built without CONFIG_PROC_CHILDREN.
bool kernel_lists_children();

struct Kinship {
  pid_t parent;
  pid_t pid;
};

// Replaces `processes` with all of the host's, sorted by parent. Returns 0 or an errno.
int scan_host(std::vector<Kinship>& processes);

}  // namespace isometer
