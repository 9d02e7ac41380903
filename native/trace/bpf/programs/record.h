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

INLINE void send(const struct Record* record, uint64_t size) {
  struct Record* sent = ringbuf_reserve(MAP(kRingMap), size, 0);
  if (!sent) return count_loss();
  probe_read_kernel(sent, size, (Address)record);
  submit(sent);
}

// Sends `size` bytes of `record`, and then `bytes` of the current process's memory, from `arguments`.
INLINE void send_with_arguments(struct Record* record, uint64_t size, Address arguments, uint64_t bytes) {
  if (bytes > kArgumentLimit) {
    record->flags |= kArgumentsCut;
    bytes = kArgumentLimit;
  }
  // The verifier has to know the size of a record, so there are only a few sizes.
  uint64_t room = bytes <= 128 ? 128 : bytes <= 1024 ? 1024 : bytes <= 4096 ? 4096 : kArgumentLimit;
  OPAQUE(room);
  struct Record* sent = ringbuf_reserve(MAP(kRingMap), size + room, 0);
  if (!sent) return count_loss();
  probe_read_kernel(sent, size, (Address)record);
  OPAQUE(bytes);
  if (bytes <= room && !probe_read_user((char*)sent + size, bytes, arguments)) sent->argument_bytes = bytes;
  submit(sent);
}
