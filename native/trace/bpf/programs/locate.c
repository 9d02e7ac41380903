// Run once by the feed, before the others: notes the caller's pid namespace.
#include "process.h"

PROGRAM int locate(void* context) {
  Address pid = READ64(get_current_task(), kTaskPid);
  SHARED->pid_level = READ32(pid, kPidLevel);
  SHARED->pid_namespace = READ64(pid + our_entry(), kPidNamespace);
  return 0;
}
