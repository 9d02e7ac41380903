#pragma once

#include <pthread.h>

#include <cstdint>
#include <string>

#include "os/unique_fd.h"

namespace isometer {

// Carries a workload's standard error from a named pipe to its log. Were that descriptor the log itself,
// `echo > /dev/stderr` would open the log again and truncate it.
//
// The workload holds the pipe open for reading too. So if the launcher is killed, the workload gets no
// SIGPIPE, and its output waits in the pipe for the next launcher. Bytes are spliced, so at every moment each
// is either in the pipe or in the log.
class Relay {
 public:
  // Makes the pipe, and puts it in the place of `descriptor`, for the workload to inherit.
  static void make_pipe(const std::string& pipe, int descriptor);

  // Does nothing if there is no such pipe. Output is discarded if the log is no longer a regular file.
  void start(const std::string& pipe, const std::string& log);

  // Moves what is in the pipe now. False if the disk is full: the rest follows when there is room.
  bool flush();

  // What the kernel has charged to the launcher for writing the log.
  int64_t written_bytes() const;

 private:
  void run();

  UniqueFd pipe_;
  UniqueFd log_;
  mutable pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  int64_t written_bytes_ = 0;
};

}  // namespace isometer
