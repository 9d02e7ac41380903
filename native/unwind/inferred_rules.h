#pragma once

#include <optional>

#include "elf/elf_file.h"
#include "unwind/frame_rules.h"

namespace isometer {

// Rules for code that has no call frame information, from the instructions that would run next. It follows
// them to a return or a prologue, and adds up what they do to the stack pointer. That finds the caller where
// the frame pointer would skip it: in a prologue, an epilogue, or a function with no frame. It gives nothing
// where the frame pointer is in use, or the instructions do not tell.
std::optional<FrameRules> infer_rules(const ElfFile& file, uint64_t address, bool is_return_address);

// Rules for arm64's __kernel_rt_sigreturn, if that is at this address. Its own CFI is absent or incomplete.
std::optional<FrameRules> arm64_sigreturn_rules(const ElfFile& file, uint64_t address);

}  // namespace isometer
