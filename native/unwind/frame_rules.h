#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "unwind/registers.h"

namespace isometer {

// How to find one value of the caller, as in section 6.4.1 of DWARF 5. The CFA, or canonical frame address,
// is the caller's stack pointer.
struct Rule {
  enum Kind : uint8_t {
    kSameValue,
    kUndefined,
    // It is stored at the CFA plus `operand`.
    kOffset,
    // It is the CFA plus `operand`.
    kValOffset,
    // It is the register `source` plus `operand`.
    kRegister,
    // It is stored at the address that the expression gives.
    kExpression,
    // It is what the expression gives.
    kValExpression,
  };

  Kind kind = kSameValue;
  uint8_t target = 0;
  uint8_t source = 0;
  uint8_t expression_length = 0;
  // For an expression, where it begins in `FrameRules::expressions`.
  uint64_t operand = 0;
};

// How to get from a frame that is at one address to its caller.
struct FrameRules {
  enum Origin : uint8_t {
    // Nothing is known of the frame, so only the frame pointer is left.
    kNone,
    kCallFrameInformation,
    // The instructions that follow the address.
    kInstructions,
  };

  Origin origin = kNone;
  // The thread began in this function.
  bool is_outermost = false;
  // The kernel made this frame, and the "caller" is the code that the signal interrupted.
  bool is_signal_frame = false;
  uint8_t return_address = kReturnAddress;
  Rule cfa{Rule::kUndefined};
  // Only those that do not keep their value.
  std::vector<Rule> registers;
  std::string expressions;

  std::string_view expression_of(const Rule& rule) const {
    return std::string_view(expressions).substr(rule.operand, rule.expression_length);
  }
};

}  // namespace isometer
