#pragma once

#include <optional>
#include <vector>

#include "profile/binaries.h"
#include "profile/chunk.h"
#include "symbols/kernel_symbols.h"
#include "unwind/unwinder.h"

namespace isometer {

// Turns a sample into the names of its functions.
class StackNamer : CodeMap {
 public:
  // The leaf comes first, and there is at least one frame. They are valid until the next call.
  std::span<const NamedFrame> name(const SampleRecord& sample, SampledProcess& process);

  // Each JIT's map is read again for its first frame after this.
  void start_batch() { batch_++; }

  void close_unused(int64_t time_ns) { binaries_.close_unused(time_ns); }

  // Whether a sample has needed the kernel's names, and they could not be had.
  bool lacks_kernel_names() const { return kernel_ && !kernel_->has_addresses(); }

  bool lacks_descriptors() const { return binaries_.lacks_descriptors(); }

 private:
  struct Place {
    MappedFile* file = nullptr;
    Binary* binary = nullptr;
    uint64_t elf_address = 0;
  };

  Place place_of(uint64_t address);
  CodeLocation locate(uint64_t address) override;
  void add(FrameKind kind, std::string_view name, std::string_view file = {});
  bool add_kernel_frames(const SampleRecord& sample);
  void add_user_frame(uint64_t address);
  void add_jit_frame(uint64_t address);

  Binaries binaries_;
  std::optional<KernelSymbols> kernel_;
  uint64_t batch_ = 1;
  SampledProcess* process_ = nullptr;
  std::vector<uint64_t> addresses_;
  // The first `count_` are the sample's. The rest keep their memory for the next.
  std::vector<NamedFrame> frames_;
  size_t count_ = 0;
};

}  // namespace isometer
