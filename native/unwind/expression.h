#pragma once

#include <optional>
#include <string_view>

#include "unwind/registers.h"

namespace isometer {

struct Evaluation {
  // Absent if the expression is malformed, runs too long, or needs what the sample does not have.
  std::optional<uint64_t> value;
  // The address outside the copy of the stack that it needed, if that is why.
  std::optional<uint64_t> missing_address;
};

// Evaluates a DWARF expression of call frame information. A register's rule starts with the CFA on its stack.
Evaluation evaluate_expression(std::string_view expression, std::optional<uint64_t> cfa,
                               const Registers& registers, const StackCopy& stack);

}  // namespace isometer
