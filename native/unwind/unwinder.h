#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "unwind/call_frames.h"

namespace isometer {

// The `sample_regs_user` that `unwind` needs on this architecture.
uint64_t sampled_register_mask();

// The sampled address. `registers` are as perf gives them for that mask.
uint64_t sampled_address(std::span<const uint64_t> registers);

struct CodeLocation {
  // Whether the address is in an executable mapping.
  bool is_code = false;
  // Null for code that has no ELF file, such as a JIT's. It stays valid until `unwind` returns.
  CallFrames* call_frames = nullptr;
  uint64_t elf_address = 0;
};

// The executable mappings of the sampled process.
class CodeMap {
 public:
  virtual CodeLocation locate(uint64_t address) = 0;

 protected:
  ~CodeMap() = default;
};

struct StackSnapshot {
  std::span<const uint64_t> registers;
  // The stack from the stack pointer up.
  std::span<const std::byte> stack;
  // The copy has the greatest length that was asked for, so the stack may go on beyond it.
  bool is_at_limit = false;
};

enum class StackEnd {
  // It reaches the function with which the thread began.
  kWhole,
  // A caller could not be found.
  kBroken,
  // It is deeper than the copy, or than `kMostFrames`.
  kCut,
};

constexpr size_t kMostFrames = 1024;

// Fills `addresses`, the leaf first, with an address within each function. For a caller that is one byte
// before the return address, which may lie in the next function. There is always the leaf.
StackEnd unwind(const StackSnapshot& snapshot, CodeMap& code, std::vector<uint64_t>& addresses);

}  // namespace isometer
