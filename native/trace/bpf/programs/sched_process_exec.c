// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A process has its new program, and its arguments are in place. Whichever thread called is now the main one.
#include "record.h"

PROGRAM int sched_process_exec(Address* arguments) {
  Address task = arguments[0];
  struct Process* process = find_process(task);
  if (!process) return 0;
  if (process->inherited_peak_pages < 0)
    process->inherited_peak_pages = READ64(process->identity.key.signal, kSignalPeak);

  struct Record record;
  begin_record(&record, kExecRecord, process, task);
  if (!SHARED->reads_arguments) return send(&record, sizeof record), 0;
  Address mm = READ64(task, kTaskMm), start = READ64(mm, kMmArgumentsStart);
  send_with_arguments(&record, sizeof record, start, READ64(mm, kMmArgumentsEnd) - start);
  return 0;
}
