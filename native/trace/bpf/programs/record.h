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
INLINE void submit(void* record) {
  uint64_t filled = ringbuf_query(MAP(kRingMap), BPF_RB_AVAIL_DATA);
  ringbuf_submit(record, filled < SHARED->wakeup_bytes ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);
}

// Sends `size` bytes of `record`, and then the current process's arguments, which must fit in `room`.
INLINE void send_in(const struct Record* record, uint64_t size, Address arguments, uint64_t argument_bytes,
                    uint64_t room) {
  struct Record* sent = ringbuf_reserve(MAP(kRingMap), size + room, 0);
  if (!sent) return count_loss();
  probe_read_kernel(sent, size, (Address)record);
  OPAQUE(argument_bytes);
  if (room && argument_bytes <= room && !probe_read_user((char*)sent + size, argument_bytes, arguments))
    sent->argument_bytes = argument_bytes;
  submit(sent);
}

INLINE void send(const struct Record* record, uint64_t size) { send_in(record, size, 0, 0, 0); }

// The size of a record has to be a constant, so there are a few sizes.
INLINE void send_with_arguments(struct Record* record, uint64_t size, Address arguments, uint64_t bytes) {
  if (bytes <= 128) return send_in(record, size, arguments, bytes, 128);
  if (bytes <= 1024) return send_in(record, size, arguments, bytes, 1024);
  if (bytes <= 4096) return send_in(record, size, arguments, bytes, 4096);
  if (bytes > kArgumentLimit) {
    record->flags |= kArgumentsCut;
    bytes = kArgumentLimit;
  }
  send_in(record, size, arguments, bytes, kArgumentLimit);
}
