#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>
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
  // If the disk is still full, this leaves a process behind that writes the rest when there is room.
  ~Relay();

  // Makes the pipe, and puts it in the place of `descriptor`, for the workload to inherit.
  static void make_pipe(const std::string& pipe, int descriptor);

  // Does nothing if there is no such pipe. Output is discarded if the log is no longer a regular file.
  void open(const std::string& pipe, const std::string& log);

  // Relays on a thread, so that a slow disk holds up no time limit and no signal. Call it after the workload
  // is forked: clone3 does not tell the C library that the child has only one thread.
  void start();

  // Ends the thread, and moves what is in the pipe. Returns the bytes that the kernel has charged to the
  // launcher for writing the log.
  int64_t finish();

 private:
  // False if the disk is full.
  bool flush();
  void run();

  UniqueFd pipe_;
  UniqueFd log_;
  UniqueFd stop_;
  std::optional<pthread_t> thread_;
  int64_t written_bytes_ = 0;
};

}  // namespace isometer
