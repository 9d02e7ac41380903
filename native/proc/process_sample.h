#pragma once

#include "proc/ledger.h"
#include "proc/process.h"

namespace isometer {

// What one process adds to its tree.
struct ProcessSample {
  int64_t clock_ns = 0;
  ProcessStat stat;
  ProcessIo io;
  int io_error = 0;

  TreeCounts own() const;
  // The kernel does not keep a process's I/O apart from its reaped children's, so all of it is here.
  TreeCounts reaped() const;
  // The most that `reaped` can stand for, as the kernel rounds it down.
  TreeCounts most_reaped() const;
};

enum class IoScope { kNone, kAll, kReapedOnly };

// Updates `sample`, or leaves it and returns an errno. `clock_ns` must have been read just before.
int take_sample(Process& process, int64_t clock_ns, IoScope io_scope, ProcessSample& sample);

}  // namespace isometer
