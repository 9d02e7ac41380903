#pragma once

#include <memory>
#include <string>

#include "elf/elf_file.h"

namespace isometer {

// The functions of one ELF file, from its own symbols or a separate debug file's. One thread at a time may
// use it.
class ElfSymbols {
 public:
  // `root` is a descriptor of the root directory of a process that maps the file, and `path` is the file's
  // beneath it. Debug files are sought there, and then beneath our own root. `root` may be -1, and is not
  // kept.
  ElfSymbols(std::shared_ptr<const ElfFile> file, int root, const std::string& path);
  ~ElfSymbols();

  // The demangled name of the function that holds this ELF address. It is empty if no symbol covers the
  // address.
  std::string name_at(uint64_t address);
};

}  // namespace isometer
