#pragma once

#include <memory>
#include <string>

#include "elf/elf_file.h"

namespace isometer {

// The separate debug file that has the symbol table of `file`, or null. It is sought where GDB seeks it, by
// build id and then by .gnu_debuglink, beneath `root` (unless that is -1) and then beneath our own root. One
// that belongs to another build is passed over.
std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file, int root, const std::string& path);

}  // namespace isometer
