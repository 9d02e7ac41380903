// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A process is about to give up its address space for a new one. Linux has this tracepoint from 6.10.
#include "memory.h"
#include "process.h"

PROGRAM int sched_prepare_exec(Address* arguments) {
  Address task = arguments[0], leader = READ64(task, kTaskLeader);
  // At its first exec, which is the usual case, the memory is its parent's or a copy of it.
  if (READ32(leader, kTaskFlags) & PF_FORKNOEXEC) return 0;
  struct Process* process = find_process(leader);
  if (!process || process->inherited_peak_pages < 0) return 0;
  Address mm = READ64(task, kTaskMm);
  process->peak_pages = larger(process->peak_pages, address_space_peak(mm, resident_pages(mm)));
  return 0;
}
