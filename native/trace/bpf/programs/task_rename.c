// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A task is about to take a new name.
#include "record.h"

INLINE bool is_in_exec(Address task) {
  uint64_t bit = OFFSET(kTaskInExec);
  return read_word(task + bit / 64 * 8) >> bit % 64 & 1;
}

PROGRAM int task_rename(Address* arguments) {
  Address task = arguments[0], name = arguments[1];
  if (READ64(task, kTaskLeader) != task || is_in_exec(task)) return 0;
  struct Process* process = find_process(task);
  if (!process) return 0;
  struct Record record;
  begin_record(&record, kRenameRecord, process, task);
  probe_read_kernel_str(record.name, sizeof record.name, name);
  send(&record, sizeof record);
  return 0;
}
