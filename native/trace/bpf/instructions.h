#pragma once

#include <cstdint>

namespace isometer::bpf {

// As in the kernel's Documentation/bpf/standardization/instruction-set.rst.
struct Instruction {
  uint8_t opcode;
  uint8_t destination : 4, source : 4;
  int16_t offset;
  int32_t immediate;
};

enum Opcode : uint8_t {
  kAdd = 0x07,
  kLoadConstant = 0x18,
  kLoad = 0x79,
  kStore = 0x7b,
  kCall = 0x85,
  kExit = 0x95,
  kSet = 0xb7,
  kCopy = 0xbf,
};

// The source of a kLoadConstant or a kCall says what its number stands for.
enum ConstantKind : uint8_t { kMapDescriptor = 1, kMapValue = 2, kFunction = 4 };
enum CallKind : uint8_t { kHelper = 0, kOwnFunction = 1, kKernelFunction = 2 };

constexpr uint8_t kFramePointer = 10;

}  // namespace isometer::bpf
