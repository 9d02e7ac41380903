#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "elf/elf_file.h"
#include "unwind/eh_frame.h"
#include "unwind/frame_rules.h"

namespace isometer {

// The call frame information in a file's .eh_frame. It is read as it is needed. One thread at a time may use
// it.
class CallFrames {
 public:
  explicit CallFrames(std::shared_ptr<const ElfFile> file);
  ~CallFrames();

  // Where the function that holds this ELF address begins. It tells functions apart in a file with no
  // symbols.
  std::optional<uint64_t> function_start(uint64_t address);

  // The rules for a frame whose next instruction is at this ELF address. They stay valid until the next call.
  const FrameRules& rules_at(uint64_t address, bool is_return_address);

  // Go keeps a frame pointer in every frame, and begins each goroutine with a null one.
  bool is_go() const { return is_go_; }

 private:
  std::optional<Fde> find_fde(uint64_t address);
  FrameRules find_rules(uint64_t address, bool is_return_address);
  bool is_in_entry_point(uint64_t address);

  std::shared_ptr<const ElfFile> file_;
  bool is_go_;
  std::optional<EhFrame> eh_frame_;
  // By `is_return_address`, and then by address.
  std::unordered_map<uint64_t, FrameRules> cache_[2];
  size_t cached_bytes_ = 0;
};

}  // namespace isometer
