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

  // An IFUNC's symbol lies on its resolver, which may have a name of its own.
  enum class Alias : uint8_t { kFunction = STT_FUNC, kIfunc = STT_GNU_IFUNC };

  // Of the names that the function has, the one that a user is likeliest to know. It is still mangled, but
  // has no version.
  std::string name_of(uint32_t function, Alias wanted) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name;
    // The symbol to try next for an address past this one's end, because this one begins inside it.
    uint32_t outer;
    uint16_t section;
    uint8_t binding : 4;
    uint8_t type : 4;
    // It is exported only for programs that were linked long ago, as glibc's `cfree` is.
    bool is_old_version;

    bool is_code() const { return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE; }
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
