#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace isometer {

// Registers go by their DWARF numbers.
#if defined(__aarch64__)
constexpr bool kIsArm64 = true;
#else
constexpr bool kIsArm64 = false;
#endif
constexpr unsigned kFramePointer = kIsArm64 ? 29 : 6;
constexpr unsigned kStackPointer = kIsArm64 ? 31 : 7;
constexpr unsigned kProgramCounter = kIsArm64 ? 32 : 16;
// Where a function finds its return address: the link register on arm64.
constexpr unsigned kReturnAddress = kIsArm64 ? 30 : 16;
constexpr unsigned kRegisterCount = kProgramCounter + 1;
// x19 to x29, or rbx, rbp and r12 to r15.
constexpr uint64_t kCalleeSaved = kIsArm64 ? 0x3ff80000 : 0xf048;

// The registers of one frame, as far as they are known.
class Registers {
 public:
  std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kRegisterCount || !(known_ >> number & 1)) return {};
    return values_[number];
  }

  void set(unsigned number, std::optional<uint64_t> value) {
    values_[number] = value.value_or(0);
    known_ = (known_ & ~(uint64_t{1} << number)) | uint64_t{value.has_value()} << number;
  }

  void keep_only(uint64_t mask) { known_ &= mask; }

 private:
  std::array<uint64_t, kRegisterCount> values_{};
  uint64_t known_ = 0;
};

// A sample's copy of the stack.
class StackCopy {
 public:
  StackCopy(uint64_t start, std::span<const std::byte> bytes) : start_(start), bytes_(bytes) {}

  uint64_t start() const { return start_; }
  uint64_t end() const { return start_ + bytes_.size(); }

  // `length` is at most 8.
  std::optional<uint64_t> read(uint64_t address, size_t length = sizeof(uint64_t)) const {
    uint64_t offset = address - start_, value = 0;
    if (offset >= bytes_.size() || length > bytes_.size() - offset) return {};
    std::memcpy(&value, bytes_.data() + offset, length);
    return value;
  }

 private:
  uint64_t start_;
  std::span<const std::byte> bytes_;
};

}  // namespace isometer
