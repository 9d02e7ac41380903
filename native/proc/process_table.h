#pragma once

#include "proc/process.h"

namespace isometer {

// A reading of one process, without its descendants.
struct ProcessRecord {
  pid_t pid = 0;
  // The errno for which it could not be read, or 0.
  int error = 0;
  // On the monotonic clock.
  int64_t read_ns = 0;
  ProcessSample sample;
  int64_t rss_pages = 0;
};

// Reads a process once, without its I/O, and keeps no file open.
ProcessRecord read_process(pid_t pid);

}  // namespace isometer
