#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "elf/elf_file.h"
#include "symbols/plt.h"
#include "symbols/symbol_table.h"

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

 private:
  std::optional<uint32_t> find(uint64_t address);
  std::string read_name(uint32_t function, SymbolTable::Alias wanted) const;

  // The file that has the symbols, which are read when a name is first asked for.
  std::shared_ptr<const ElfFile> symbol_file_;
  std::optional<SymbolTable> table_;
  Plt plt_;
  // Demangled names, by the table's number for the function.
  std::unordered_map<uint32_t, std::string> names_;
};

}  // namespace isometer
