// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Writing records to the ring.
#pragma once

#include "process.h"

INLINE void begin_record(struct Record* record, enum RecordKind kind, const struct Process* process,
                         Address leader) {
  *record = (struct Record){
      .time_ns = ktime_get_ns(), .identity = process->identity, .kind = kind, .uid = user_of(leader)};
  probe_read_kernel_str(record->name, sizeof record->name, ADDRESS_OF(leader, kTaskName));
}

// The reader comes by of its own accord, so it is only woken when the ring is filling up.
INLINE uint64_t wakeup_flag(void) {
  uint64_t filled = ringbuf_query(MAP(kRingMap), BPF_RB_AVAIL_DATA);
  // This compares without a branch, which would double the paths that the verifier follows.
  uint64_t margin = SHARED->wakeup_bytes - filled;
  OPAQUE(margin);
  return BPF_RB_NO_WAKEUP + (margin >> 63) * (BPF_RB_FORCE_WAKEUP - BPF_RB_NO_WAKEUP);
}

// Sends `size` bytes of `record`, and then `bytes` of the current process's memory, which must fit in `room`.
INLINE void send_in(struct Record* record, uint64_t size, Address arguments, uint64_t bytes, uint64_t room,
                    uint64_t wakeup) {
  struct Record* sent = ringbuf_reserve(MAP(kRingMap), size + room, 0);
  if (!sent) return count_loss();
  if (!probe_read_user((char*)sent + size, bytes, arguments)) record->argument_bytes = bytes;
  probe_read_kernel(sent, size, (Address)record);
  ringbuf_submit(sent, wakeup);
  // This differs for each size, or the compiler would merge their code, which takes the verifier far longer.
  asm volatile("" : : "i"(room));
}

// The size of a record has to be a constant, so there are a few sizes.
INLINE void send_with_arguments(struct Record* record, uint64_t size, Address arguments, uint64_t bytes) {
  uint64_t wakeup = wakeup_flag();
  OPAQUE(bytes);
  if (bytes <= 128) return send_in(record, size, arguments, bytes, 128, wakeup);
  if (bytes <= 1024) return send_in(record, size, arguments, bytes, 1024, wakeup);
  if (bytes <= 4096) return send_in(record, size, arguments, bytes, 4096, wakeup);
  if (bytes > kArgumentLimit) {
    record->flags |= kArgumentsCut;
    bytes = kArgumentLimit;
  }
  send_in(record, size, arguments, bytes, kArgumentLimit, wakeup);
}

INLINE void send(const struct Record* record, uint64_t size) {
  if (ringbuf_output(MAP(kRingMap), record, size, wakeup_flag())) count_loss();
}
