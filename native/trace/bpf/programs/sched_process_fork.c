// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A task has been created, and has not run yet.
#include "record.h"

PROGRAM int sched_process_fork(Address* arguments) {
  Address creator = arguments[0], child = arguments[1];
  if (READ64(child, kTaskLeader) != child) return 0;
  if (!SHARED->follows_host && !find_process(READ64(creator, kTaskLeader))) return 0;
  int32_t pid = pid_of(child);
  if (!pid) return 0;

  struct Process process = new_process(child, pid, creator);
  int error = -add_process(&process);
  // It shows in /proc before this point, so it may have been followed already.
  if (error == EEXIST) return 0;
  if (error) return count_loss(), 0;
  struct Record record;
  begin_record(&record, kForkRecord, &process, child);
  record.parent = parent_of(child);
  send(&record, sizeof record);
  return 0;
}
