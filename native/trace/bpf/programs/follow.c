// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Run by the feed with a pid: follows a process that already exists. Returns 0 or an errno.
// The feed first runs it with 0, to note its own pid namespace.
#include "process.h"
#include "use.h"

// Pids have 22 bits at most, and each level of the tree takes 6.
enum { kLevels = 4, kSlotMask = 63, kNodeTag = 2 };

// Looks in the namespace's radix tree, as find_task_by_vpid does. Linux 6.1 has no helper for this.
INLINE Address find_task(uint64_t number) {
  Address entry = READ64(SHARED->pid_namespace, kNamespacePids);
#pragma nounroll
  for (int level = 0; level < kLevels; level++) {
    if ((entry & 3) != kNodeTag) break;
    Address node = entry - kNodeTag;
    uint64_t slot = number >> (uint8_t)READ64(node, kNodeShift) & kSlotMask;
    entry = READ64(node + slot * sizeof(Address), kNodeSlots);
  }
  Address link = entry ? READ64(entry, kPidTask) : 0;
  return link ? CONTAINER_OF(link, kTaskPidLink) : 0;
}

INLINE void note_namespace(void) {
  struct Shared* shared = SHARED;
  Address pid = READ64(get_current_task(), kTaskPid);
  shared->pid_level = READ32(pid, kPidLevel);
  shared->pid_entry_bytes = shared->pid_level * (OFFSET(kPidNextNumber) - OFFSET(kPidNumber));
  shared->pid_namespace = READ64(pid + shared->pid_entry_bytes, kPidNamespace);
}

PROGRAM int follow(uint64_t* arguments) {
  int32_t pid = arguments[0];
  if (!pid) return note_namespace(), 0;
  Address leader = find_task(pid);
  // A task that has not been released yet cannot be freed while this runs, so its release will be seen.
  if (!leader || pid_of(leader) != pid || !READ64(leader, kTaskSighand)) return ESRCH;

  struct Process process = new_process(leader, pid, READ64(leader, kTaskParent));
  Address signal = process.identity.key.signal;
  if (!(READ32(leader, kTaskFlags) & PF_FORKNOEXEC))
    process.inherited_peak_pages = READ64(signal, kSignalPeak);
  struct Use past;
  read_signal(signal, &past);
  if (!has_reaped(&past)) {
    process.exited_read_bytes = past.reaped_read_bytes;
    process.exited_write_bytes = past.reaped_write_bytes;
  }
  int error = -add_process(&process);
  if (error && error != EEXIST) return error;
  struct Process* followed = map_lookup_elem(MAP(kProcessMap), &process.identity.key);
  if (!followed) return ESRCH;
  SHARED->followed = followed->identity;
  return 0;
}
