#pragma once

#include "stream/kernel_ring.h"
#include "trace/bpf/mapping.h"
#include "trace/bpf/programs.h"

namespace isometer::bpf {

// The reading end of the programs' ring, as the kernel's Documentation/bpf/ringbuf.rst describes it.
class RingBuffer final : public KernelRing {
 public:
  // The programs must outlive it. Throws a SystemError.
  explicit RingBuffer(const Programs& programs);

  int descriptor() const override { return programs_.ring(); }
  void drain(const Sink& sink) override;
  uint64_t count_lost() override;

 private:
  const Programs& programs_;
  size_t page_bytes_;
  // A page with our position.
  Mapping consumer_;
  // A page with the kernel's position, and then the ring twice, so that no record wraps around.
  Mapping producer_;

  // What `count_skipped` last gave, when, and how far the ring had been read by then.
  uint64_t skipped_ = 0;
  int64_t skipped_ns_ = 0;
  unsigned long skipped_position_ = 0;
};

}  // namespace isometer::bpf
