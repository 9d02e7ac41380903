#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace isometer {

constexpr size_t kMostInstructionBytes = 15;

// What a machine instruction does to the flow of control and to the stack.
struct Instruction {
  enum Kind {
    kPlain,
    // To `distance` bytes from its own start, on a condition or always.
    kBranch,
    kJump,
    // To an address in a register or a variable: a tail call, unless it is a `switch`.
    kIndirectJump,
    kCall,
    kReturn,
    // It sets the frame pointer, or saves the link register, so the frame is not yet complete.
    kBuildsFrame,
    // It takes down the frame that the frame pointer points to.
    kLeavesFrame,
    // It traps, is not known, or changes the stack pointer by an amount that is not known.
    kOpaque,
  };

  // A register that is read from the stack, at an offset from the stack pointer before the instruction.
  struct Load {
    uint8_t target;
    int64_t offset;
  };

  Kind kind = kOpaque;
  size_t length = 0;
  int64_t distance = 0;
  int64_t stack_change = 0;
  bool is_push = false;
  std::optional<Load> load = {};
};

Instruction decode_x86_64(std::string_view code);
Instruction decode_arm64(std::string_view code);

}  // namespace isometer
