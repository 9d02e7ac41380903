#pragma once

#include <optional>

#include "unwind/eh_frame.h"
#include "unwind/frame_rules.h"

namespace isometer {

// Runs a function's call frame instructions as far as this address. It gives nothing if they are malformed.
std::optional<FrameRules> run_cfi_program(const Fde& fde, uint64_t address);

}  // namespace isometer
