// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A thread is exiting. It has taken itself off signal->live, and is still in the list of threads.
#include "memory.h"
#include "record.h"
#include "use.h"

// /proc/PID/cmdline shows at most a page of a title.
enum { kMostTitleBytes = 4096 };
// This much shows whether a fork has written over its parent's arguments. Sending more would fill the ring.
enum { kEnoughToTellBytes = 1024 };

INLINE void keep_io(struct Process* process, Address task) {
  struct ExitedThread thread = {READ64(task, kTaskStart), READ64(task, kTaskReadBytes),
                                READ64(task, kTaskWriteBytes)};
  if (!(thread.read_bytes | thread.write_bytes)) return;
  if (map_update_elem(MAP(kThreadMap), &task, &thread, 0)) return count_loss();
  __sync_fetch_and_add(&process->exited_read_bytes, thread.read_bytes);
  __sync_fetch_and_add(&process->exited_write_bytes, thread.write_bytes);
}

// It begins as an EndRecord does.
struct Exit {
  struct Record record;
  struct Tally tally;
};
_Static_assert(sizeof(struct Exit) <= kScratchBytes, "too large");

// As /proc/PID/cmdline does, this reads on into the environment if the arguments no longer end in a zero
// byte.
INLINE void send_with_title(struct Record* record, Address mm) {
  Address start = READ64(mm, kMmArgumentsStart), limit = READ64(mm, kMmArgumentsEnd);
  char last;
  probe_read_user(&last, sizeof last, limit - 1);
  if (last) {
    record->flags |= kArgumentsAreTitle;
    limit = READ64(mm, kMmEnvironmentEnd);
    if (limit > start + kMostTitleBytes) limit = start + kMostTitleBytes;
  } else if (limit > start + kEnoughToTellBytes) {
    record->flags |= kArgumentsCut;
    limit = start + kEnoughToTellBytes;
  }
  send_with_arguments(record, sizeof(struct EndRecord), start, limit - start);
}

PROGRAM int sched_process_exit(Address* arguments) {
  Address task = arguments[0], leader = READ64(task, kTaskLeader);
  struct Process* process = find_process(leader);
  if (!process) return 0;
  Address signal = process->identity.key.signal;
  if (READ32(signal, kSignalThreads) > 1) keep_io(process, task);
  if (READ32(signal, kSignalLive) || process->has_exited) return 0;

  struct Exit* end = scratch(kExitScratch);
  if (!end) return 0;
  tally_use(process, &end->tally);
  // Before Linux 6.16 a thread lets go of its memory on its way here. One that has yet to do so will come
  // after this one, and may be the one that notes the peak.
  Address mm = READ64(task, kTaskMm);
  if (!mm && end->tally.mm) return 0;
  int64_t peak = own_peak(process, process->inherited_peak_pages, mm, mm ? resident_pages(mm) : 0);
  if (__sync_lock_test_and_set(&process->has_exited, 1)) return 0;
  process->peak_pages = peak;

  begin_record(&end->record, kExitRecord, process, leader);
  end->record.parent = parent_of(leader);
  end->record.wait_status = READ32(signal, kSignalFlags) & SIGNAL_GROUP_EXIT ? READ32(signal, kSignalExitCode)
                                                                             : READ32(leader, kTaskExitCode);
  end->record.flags = (1 - end->tally.is_settled) * kUseUnknown;
  end->tally.use.peak_pages = peak;
  if (mm && SHARED->reads_arguments && process->inherited_peak_pages < 0)
    send_with_title(&end->record, mm);
  else
    send(&end->record, sizeof(struct EndRecord));
  return 0;
}
