// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A task has been reaped and has run for the last time. This comes an RCU grace period later, on any CPU.
// It runs in a soft interrupt, and some kernels skip every program here now and then without counting it, so
// nothing may depend on it.
#include "record.h"
#include "use.h"

PROGRAM int sched_process_free(Address* arguments) {
  Address task = arguments[0];
  uint64_t read_bytes = READ64(task, kTaskReadBytes), write_bytes = READ64(task, kTaskWriteBytes);
  struct ExitedThread* counted = read_bytes | write_bytes ? map_lookup_elem(MAP(kThreadMap), &task) : 0;
  if (counted) {
    if (counted->start_ns == READ64(task, kTaskStart)) {
      read_bytes -= counted->read_bytes;
      write_bytes -= counted->write_bytes;
    }
    map_delete_elem(MAP(kThreadMap), &task);
  }
  if (READ64(task, kTaskLeader) != task) return 0;
  struct Process* process = find_process(task);
  if (!process) return 0;

  struct EndRecord end = {};
  begin_record(&end.record, kReleaseRecord, process, task);
  // Every thread has been added to these, but the main thread may have run on for a moment afterwards.
  read_signal(process->identity.key.signal, &end.use);
  end.use.cpu_ns = larger(end.use.cpu_ns, READ64(task, kTaskRuntime));
  claim_io(&end.use, process->exited_read_bytes + read_bytes, process->exited_write_bytes + write_bytes);
  end.use.peak_pages = process->has_exited ? process->peak_pages : 0;
  send(&end.record, sizeof end);
  map_delete_elem(MAP(kProcessMap), &end.record.identity.key);
  return 0;
}
