// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Which processes are followed, and who they are.
#pragma once

#include "kernel.h"

INLINE void count_loss(void) { __sync_fetch_and_add(&SHARED->lost, 1); }

INLINE struct Key key_of(Address leader) {
  return (struct Key){READ64(leader, kTaskSignal), READ64(leader, kTaskStart)};
}

INLINE struct Process* find_process(Address leader) {
  struct Key key = key_of(leader);
  return map_lookup_elem(MAP(kProcessMap), &key);
}

// The pid of a task's process in our namespace, or 0 if it has none there.
INLINE int32_t pid_of(Address task) {
  Address pid = READ64(READ64(task, kTaskSignal), kSignalPid);
  if (READ32(pid, kPidLevel) < SHARED->pid_level) return 0;
  Address entry = pid + SHARED->pid_entry_bytes;
  return READ64(entry, kPidNamespace) == SHARED->pid_namespace ? READ32(entry, kPidNumber) : 0;
}

INLINE int32_t parent_of(Address leader) { return pid_of(READ64(leader, kTaskParent)); }

INLINE uint32_t user_of(Address task) { return READ32(READ64(task, kTaskCred), kCredUser); }

INLINE struct Process new_process(Address leader, int32_t pid, Address creator) {
  return (struct Process){
      .identity = {key_of(leader), pid},
      .inherited_peak_pages = -1,
      .borrowed_memory = READ64(leader, kTaskMm) == READ64(creator, kTaskMm),
  };
}

// Returns 0 or a negative errno.
INLINE int add_process(const struct Process* process) {
  return map_update_elem(MAP(kProcessMap), &process->identity.key, process, BPF_NOEXIST);
}
