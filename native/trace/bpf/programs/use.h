// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Adding up what a process has used, as the kernel does for its CPU clock, /proc/PID/stat and /proc/PID/io.
#pragma once

#include "kernel.h"

// The kernel's limit on a loop. It only keeps one from running for ever.
enum { kMostSteps = 1 << 23 };
// Each thread that exits meanwhile spoils an attempt to add them up.
enum { kMostAttempts = 256 };

struct Tally {
  struct Use use;
  // What must be the same at the end of an attempt as it was at the start.
  uint64_t sequence, exited_read_bytes, exited_write_bytes;
  // The head of the list of threads, and the next node in it.
  Address head, node;
  // The address space, if any thread still has it.
  Address mm;
  uint64_t tasks, listed_runtime_ns;
  // The part of the listed threads' I/O that is already in their Process.
  uint64_t counted_read_bytes, counted_write_bytes;
  // Only what follows is kept from one attempt to the next.
  uint64_t attempts, is_settled;
};

// What a step of the loop is given.
struct Tallying {
  struct Process* process;
  struct Tally* tally;
};

// What the threads that have left the list used, with the I/O of reaped children mixed in, and those
// children.
INLINE void read_signal(Address signal, struct Use* use) {
  use->cpu_ns = READ64(signal, kSignalRuntime);
  use->user_ns = READ64(signal, kSignalUserTime);
  use->system_ns = READ64(signal, kSignalSystemTime);
  use->minor_faults = READ64(signal, kSignalMinorFaults);
  use->major_faults = READ64(signal, kSignalMajorFaults);
  use->reaped_user_ns = READ64(signal, kSignalReapedUserTime);
  use->reaped_system_ns = READ64(signal, kSignalReapedSystemTime);
  use->reaped_minor_faults = READ64(signal, kSignalReapedMinorFaults);
  use->reaped_major_faults = READ64(signal, kSignalReapedMajorFaults);
  use->reaped_read_bytes = READ64(signal, kSignalReadBytes);
  use->reaped_write_bytes = READ64(signal, kSignalWriteBytes);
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

INLINE void add_thread(struct Tally* tally) {
  Address task = CONTAINER_OF(tally->node, kTaskThreadNode);
  tally->node = READ64(task, kTaskThreadNode);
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
  if (!(flags & PF_EXITING) || !(read_bytes | write_bytes)) return;
  struct ExitedThread* exited = map_lookup_elem(MAP(kThreadMap), &task);
  if (!exited || exited->start_ns != READ64(task, kTaskStart)) return;
  tally->counted_read_bytes += exited->read_bytes;
  tally->counted_write_bytes += exited->write_bytes;
}

INLINE void begin_attempt(struct Process* process, struct Tally* tally) {
  Address signal = process->identity.key.signal;
  tally->attempts++;
  probe_read_kernel(tally, __builtin_offsetof(struct Tally, attempts), (Address)SHARED->zeros);
  tally->sequence = READ32(signal, kSignalSequence);
  tally->exited_read_bytes = ONCE(process->exited_read_bytes);
  tally->exited_write_bytes = ONCE(process->exited_write_bytes);
  fence();
  read_signal(signal, &tally->use);
  tally->head = ADDRESS_OF(signal, kSignalThreadHead);
  tally->node = read_word(tally->head);
}

// Whether a thread has exited or a child has been reaped, which moves figures from one place to another.
INLINE uint64_t has_moved(struct Process* process, const struct Tally* tally) {
  fence();
  uint64_t moved = (tally->sequence & 1) |
                   (tally->sequence ^ READ32(process->identity.key.signal, kSignalSequence)) |
                   (tally->exited_read_bytes ^ ONCE(process->exited_read_bytes)) |
                   (tally->exited_write_bytes ^ ONCE(process->exited_write_bytes));
  OPAQUE(moved);
  return moved;
}

// One loop serves for the attempts and the threads, because a loop in a loop takes long to verify.
static inline long tally_step(uint64_t index, const struct Tallying* tallying) {
  struct Process* process = tallying->process;
  struct Tally* tally = tallying->tally;
  if (tally->node != tally->head && tally->node) return add_thread(tally), kContinue;
  if (tally->attempts && !has_moved(process, tally)) return tally->is_settled = 1, kBreak;
  if (tally->attempts >= kMostAttempts) return kBreak;
  begin_attempt(process, tally);
  return kContinue;
}

// Everything but the peak. The figures mean nothing unless `is_settled` is 1.
INLINE void tally_use(struct Process* process, struct Tally* tally) {
  tally->node = tally->attempts = tally->is_settled = 0;
  loop(kMostSteps, tally_step, &(struct Tallying){process, tally}, 0);
  tally->use.cpu_ns += tally->listed_runtime_ns;
  claim_io(&tally->use, not_below_zero(tally->exited_read_bytes - tally->counted_read_bytes),
           not_below_zero(tally->exited_write_bytes - tally->counted_write_bytes));
}
