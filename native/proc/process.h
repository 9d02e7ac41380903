#pragma once

#include <optional>
#include <vector>

#include "proc/proc_files.h"
#include "proc/threads.h"
#include "reading/kernel_file.h"

namespace isometer {

// Reads the /proc files of one process, and does not mistake a later process with the same pid for it.
// Functions that return an int give 0 or an errno, which is ESRCH once the process has gone.
class Process {
 public:
  explicit Process(pid_t pid) : pid_(pid), threads_(pid) {}

  pid_t pid() const { return pid_; }

  // Opens the stat file, which ties this object to the process that has the pid now. Otherwise the first
  // read_stat does that.
  int pin();

  // The CPU time of all its threads, past and present. It lags a running process by up to a scheduler tick.
  // The clock is found by pid alone, so follow a new value with read_stat, which fails if the pid was reused.
  std::optional<int64_t> cpu_clock_ns() const { return read_cpu_clock_ns(pid_); }

  int read_stat(ProcessStat& stat);

  // Includes the children that it has reaped.
  int read_io(ProcessIo& io);
  int read_main_thread_io(ProcessIo& io);
  // The sum over the living threads that can be read.
  ProcessIo read_threads_io();

  // For these two, ESRCH also means that it has no memory, as a zombie or a kernel thread has none.
  int read_memory(ProcessMemory& memory);
  // Takes the lock on the process's memory, and walks all of it.
  int read_pss(int64_t& bytes) const;

  // The pid, unless the last read_stat found that the main thread had exited and others had not.
  pid_t thread_with_memory() const;

  Threads& threads() { return threads_; }

 private:
  int classify(int error) const;
  template <typename Read>
  int read_through_other_threads(int error, Read read) const;

  pid_t pid_;
  std::optional<int64_t> start_ticks_;
  bool has_other_threads_ = false;
  bool main_thread_is_exiting_ = false;
  KernelFile stat_file_;
  KernelFile statm_file_;
  KernelFile io_file_;
  KernelFile main_thread_io_file_;
  Threads threads_;
};

// The latest reading of one process.
struct ProcessSample {
  int64_t clock_ns = 0;
  ProcessStat stat;
  ProcessIo io;
  int io_error = 0;
};

// Which of a process's I/O is read: none, all of it, or only that of the children that it has reaped.
enum class IoScope { kNone, kAll, kReapedOnly };

// Updates `sample`, or leaves it and returns an errno. `clock_ns` must have been read just before.
int take_sample(Process& process, int64_t clock_ns, IoScope io_scope, ProcessSample& sample);

}  // namespace isometer
