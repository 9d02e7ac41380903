#include "trace/bpf/ring_buffer.h"

#include <utility>

#include "os/clock.h"

namespace isometer::bpf {
namespace {

// Each record has a header, whose first word is its length with this flag. The programs discard no record.
constexpr size_t kHeaderBytes = 8;
constexpr uint32_t kBusy = 1u << 31;

// A record that is being written holds up the finished ones behind it. That takes microseconds unless its
// writer was preempted, so this spins briefly, and then leaves them for the next call.
uint32_t await_length(const uint32_t* header) {
  constexpr int64_t kPatienceNs = 200'000;
  uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
  if (!(length & kBusy)) return length;
  for (int64_t deadline = now_ns() + kPatienceNs; length & kBusy && now_ns() < deadline;)
    length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
  return length;
}

// A record without the room that its arguments did not need.
Bytes used_part(const Record& record) {
  size_t size = record.kind >= kExitRecord ? sizeof(EndRecord) : sizeof(Record);
  return {reinterpret_cast<const std::byte*>(&record), size + record.argument_bytes};
}

}  // namespace

RingBuffer::RingBuffer(const Programs& programs)
    : programs_(programs),
      page_bytes_(sysconf(_SC_PAGESIZE)),
      consumer_(page_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, programs.ring()),
      producer_(page_bytes_ + 2 * size_t{programs.ring_bytes()}, PROT_READ, MAP_SHARED, programs.ring(),
                page_bytes_) {}

void RingBuffer::drain(const Sink& sink) {
  const std::byte* ring = producer_.as<std::byte>() + page_bytes_;
  unsigned long position = *consumer_.as<unsigned long>();
  unsigned long end = __atomic_load_n(producer_.as<unsigned long>(), __ATOMIC_ACQUIRE);
  while (position != end) {
    const std::byte* header = ring + (position & (programs_.ring_bytes() - 1));
    uint32_t length = await_length(reinterpret_cast<const uint32_t*>(header));
    if (length & kBusy) break;
    const auto& record = *reinterpret_cast<const Record*>(header + kHeaderBytes);
    sink(record.time_ns, used_part(record));
    position += kHeaderBytes + ((length + 7) & ~7u);
    __atomic_store_n(consumer_.as<unsigned long>(), position, __ATOMIC_RELEASE);
  }
}

// The kernel skips a program only while that program is already running on the same CPU, so a quiet ring is
// seldom worth the system calls.
uint64_t RingBuffer::count_lost() {
  unsigned long position = *consumer_.as<unsigned long>();
  int64_t now = now_ns();
  if (std::exchange(skipped_position_, position) != position || now - skipped_ns_ >= kNanosPerSecond) {
    skipped_ = programs_.count_skipped();
    skipped_ns_ = now;
  }
  return skipped_ + programs_.count_dropped();
}

}  // namespace isometer::bpf
