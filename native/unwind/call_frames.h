#pragma once

#include <memory>
#include <optional>

#include "elf/elf_file.h"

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

 private:
  std::shared_ptr<const ElfFile> file_;
};

}  // namespace isometer
