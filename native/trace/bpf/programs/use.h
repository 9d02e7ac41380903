// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Adding up what a process has used, as the kernel does for its CPU clock, /proc/PID/stat and /proc/PID/io.
#pragma once

#include "kernel.h"

// No list of threads is this long. It only bounds the loop.
enum { kMostThreads = 1 << 22 };

struct Tally {
  struct Use use;
  // The head of the list of threads, and the next node in it.
  Address head, node;
  // The address space, if any thread still has it.
  Address mm;
  uint64_t tasks, listed_runtime_ns;
  // The part of the listed threads' I/O that is already in their Process.
  uint64_t counted_read_bytes, counted_write_bytes;
};

// What the threads that have left the list used, with the I/O of reaped children mixed in, and those
// children.
INLINE void read_signal(Address signal, struct Use* use) {
  READ_INTO(use->cpu_ns, signal, kSignalRuntime);
  READ_INTO(use->user_ns, signal, kSignalUserTime);
  READ_INTO(use->system_ns, signal, kSignalSystemTime);
  READ_INTO(use->minor_faults, signal, kSignalMinorFaults);
  READ_INTO(use->major_faults, signal, kSignalMajorFaults);
  READ_INTO(use->reaped_user_ns, signal, kSignalReapedUserTime);
  READ_INTO(use->reaped_system_ns, signal, kSignalReapedSystemTime);
  READ_INTO(use->reaped_minor_faults, signal, kSignalReapedMinorFaults);
  READ_INTO(use->reaped_major_faults, signal, kSignalReapedMajorFaults);
  READ_INTO(use->reaped_read_bytes, signal, kSignalReadBytes);
  READ_INTO(use->reaped_write_bytes, signal, kSignalWriteBytes);
}

// Any child that has had memory of its own has had page faults.
INLINE bool has_reaped(const struct Use* use) { return use->reaped_minor_faults | use->reaped_major_faults; }

// Moves the exited threads' I/O from the reaped children's figures to the process's own.
INLINE void claim_io(struct Use* use, int64_t read_bytes, int64_t write_bytes) {
  if (!has_reaped(use)) {
    read_bytes = use->reaped_read_bytes;
    write_bytes = use->reaped_write_bytes;
  }
  use->read_bytes += read_bytes;
  use->write_bytes += write_bytes;
  use->reaped_read_bytes -= read_bytes;
  use->reaped_write_bytes -= write_bytes;
}

static inline long add_thread(uint64_t index, struct Tally* tally) {
  if (tally->node == tally->head || !tally->node) return kBreak;
  Address task = CONTAINER_OF(tally->node, kTaskThreadNode);
  READ_INTO(tally->node, task, kTaskThreadNode);
  tally->tasks++;
  tally->listed_runtime_ns += READ64(task, kTaskRuntime);
  tally->use.user_ns += READ64(task, kTaskUserTime);
  tally->use.system_ns += READ64(task, kTaskSystemTime);
  tally->use.minor_faults += READ64(task, kTaskMinorFaults);
  tally->use.major_faults += READ64(task, kTaskMajorFaults);
  uint64_t read_bytes = READ64(task, kTaskReadBytes), write_bytes = READ64(task, kTaskWriteBytes);
  tally->use.read_bytes += read_bytes;
  tally->use.write_bytes += write_bytes;
  uint32_t flags = READ32(task, kTaskFlags);
  // A kernel thread may borrow a process's address space.
  if (!tally->mm && !(flags & PF_KTHREAD)) tally->mm = READ64(task, kTaskMm);
  if (!(flags & PF_EXITING) || !(read_bytes | write_bytes)) return kContinue;
  struct ExitedThread* exited = map_lookup_elem(MAP(kThreadMap), &task);
  if (!exited || exited->start_ns != READ64(task, kTaskStart)) return kContinue;
  tally->counted_read_bytes += exited->read_bytes;
  tally->counted_write_bytes += exited->write_bytes;
  return kContinue;
}

// Everything but the peak. It returns false if a thread exited or a child was reaped meanwhile, which moves
// figures from one place to another.
INLINE bool tally_use(struct Process* process, struct Tally* tally) {
  Address signal = process->identity.key.signal;
  uint32_t sequence = READ32(signal, kSignalSequence);
  uint64_t read_bytes = ONCE(process->exited_read_bytes), write_bytes = ONCE(process->exited_write_bytes);
  CLEAR(*tally);
  read_signal(signal, &tally->use);
  tally->head = ADDRESS_OF(signal, kSignalThreadHead);
  tally->node = READ_AT(Address, tally->head);
  loop(kMostThreads, add_thread, tally, 0);
  tally->use.cpu_ns += tally->listed_runtime_ns;
  uint64_t moved = (sequence & 1) | (sequence ^ READ32(signal, kSignalSequence)) |
                   (read_bytes ^ ONCE(process->exited_read_bytes)) |
                   (write_bytes ^ ONCE(process->exited_write_bytes));
  OPAQUE(moved);
  if (moved) return false;
  claim_io(&tally->use, larger(0, read_bytes - tally->counted_read_bytes),
           larger(0, write_bytes - tally->counted_write_bytes));
  return true;
}
