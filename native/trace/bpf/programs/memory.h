// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A process's resident memory, in pages.
#pragma once

#include "kernel.h"

// Each count lacks what the CPUs have yet to add to it, so it can be negative.
INLINE int64_t resident_pages(Address mm) {
  return not_below_zero(READ64(mm, kMmFilePages)) + not_below_zero(READ64(mm, kMmAnonPages)) +
         not_below_zero(READ64(mm, kMmShmPages));
}

// The kernel only notes the peak of an address space when it is about to shrink.
INLINE int64_t address_space_peak(Address mm, int64_t resident) {
  return larger(READ64(mm, kMmPeak), resident);
}

// The peak of a process that has not been reported as exited, or 0 if it is unknown. `mm` is 0 once the
// process has let go of its memory, as it has at the tracepoint for exit before Linux 6.16.
//
// signal->maxrss takes in the peak of each address space that the process leaves, by exec or exit. The first
// of them was its parent's, or a copy of it, so the figure is the process's own only if it has risen since.
// `inherited` must have been read before `mm`, in case the process is calling exec on another CPU.
INLINE int64_t own_peak(const struct Process* process, int64_t inherited, Address mm, int64_t resident) {
  int64_t noted = READ64(process->identity.key.signal, kSignalPeak);
  int64_t present = mm ? address_space_peak(mm, resident) : 0;
  if (inherited < 0) return process->borrowed_memory ? 0 : mm ? present : noted;
  if (noted > inherited) return larger(noted, present);
  return mm ? larger(process->peak_pages, present) : 0;
}
