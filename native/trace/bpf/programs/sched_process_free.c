// A task has been reaped and has run for the last time. This comes an RCU grace period later, on any CPU.
#include "record.h"
#include "use.h"

PROGRAM int sched_process_free(Address* arguments) {
  Address task = arguments[0];
  struct ExitedThread own = {READ64(task, kTaskReadBytes), READ64(task, kTaskWriteBytes)};
  struct ExitedThread* counted =
      own.read_bytes | own.write_bytes ? map_lookup_elem(MAP(kThreadMap), &task) : 0;
  if (counted) {
    own.read_bytes -= counted->read_bytes;
    own.write_bytes -= counted->write_bytes;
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
  claim_io(&end.use, process->exited_read_bytes + own.read_bytes,
           process->exited_write_bytes + own.write_bytes);
  end.use.peak_pages = process->has_exited ? process->peak_pages : 0;
  send(&end.record, sizeof end);
  map_delete_elem(MAP(kProcessMap), &end.record.identity.key);
  return 0;
}
