#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>

namespace isometer {

using Bytes = std::span<const std::byte>;

// Removes a `Fields` from the start of `bytes`. False if they are too few.
template <typename Fields>
bool take(Bytes& bytes, Fields& fields) {
  if (bytes.size() < sizeof fields) return false;
  std::memcpy(&fields, bytes.data(), sizeof fields);
  bytes = bytes.subspan(sizeof fields);
  return true;
}

// Memory that the kernel writes records into. A stream makes one call at a time, and none may block.
class KernelRing {
 public:
  // The time is on the kernel's own monotonic clock, which no time namespace shifts. The bytes are copied.
  using Sink = std::function<void(int64_t kernel_time_ns, Bytes record)>;

  virtual ~KernelRing() = default;

  // It becomes readable when the ring should be drained.
  virtual int descriptor() const = 0;

  // Gives each record that is there, and frees its room.
  virtual void drain(const Sink& sink) = 0;

  // How many records the kernel has dropped in all. It is called only from `Stream::take` and
  // `Stream::remove`, just after `drain`, so it may make system calls.
  virtual uint64_t count_lost() = 0;
};

}  // namespace isometer
