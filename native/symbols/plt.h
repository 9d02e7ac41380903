#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "elf/elf_file.h"

namespace isometer {

// The stubs of the procedure linkage table, which have no symbols. Linkers lay them out in many ways, but
// each jumps through a slot of the global offset table, and the slot's relocation says to what.
class Plt {
 public:
  struct Target {
    // The mangled name of an imported function, or empty.
    std::string name;
    // Where there is no name, the address of the resolver of one of the file's own IFUNCs.
    uint64_t resolver;
  };

  explicit Plt(std::shared_ptr<const ElfFile> file);

  // Nothing unless the address is in a stub.
  std::optional<Target> target_at(uint64_t address);

 private:
  void read_relocations();

  std::shared_ptr<const ElfFile> file_;
  std::vector<const Elf64_Shdr*> sections_;
  // By the address of the slot. They are read when a stub is first asked for.
  std::optional<std::unordered_map<uint64_t, Elf64_Rela>> relocations_;
};

}  // namespace isometer
