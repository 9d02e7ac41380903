#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/elf_file.h"

namespace isometer {

// The ranges of the functions in a file's .symtab, or else in its .dynsym. Their names stay in the file until
// they are asked for.
class SymbolTable {
 public:
  explicit SymbolTable(std::shared_ptr<const ElfFile> file);

  // The innermost function that covers the address, as a number for `name_of`.
  std::optional<uint32_t> find(uint64_t address) const;

  // Of the names that the function has, the one that a user is likeliest to know. It is still mangled, but
  // has no version.
  std::string name_of(uint32_t function) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name;
    // The symbol to try next for an address past this one's end, because this one begins inside it.
    uint32_t outer;
    uint16_t section;
    uint8_t binding;
    bool is_code : 1;
    bool is_function : 1;
    // It is exported only for programs that were linked long ago, as glibc's `cfree` is.
    bool is_old_version : 1;

    bool covers(uint64_t address) const { return address - start < size; }
  };

  bool read_symbols(const Elf64_Shdr& table);
  void extend_unsized();
  void link_nested();

  std::shared_ptr<const ElfFile> file_;
  Elf64_Shdr names_{};
  // By address, and the longest first. Aliases are neighbours.
  std::vector<Symbol> symbols_;
};

}  // namespace isometer
