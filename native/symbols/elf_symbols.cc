#include "symbols/elf_symbols.h"

#include "symbols/debug_file.h"
#include "symbols/demangle.h"

namespace isometer {

ElfSymbols::ElfSymbols(std::shared_ptr<const ElfFile> file, int root, const std::string& path) : plt_(file) {
  if (!file->find_section_of_type(SHT_SYMTAB)) symbol_file_ = find_debug_file(*file, root, path);
  if (!symbol_file_) symbol_file_ = std::move(file);
}

ElfSymbols::~ElfSymbols() = default;

std::string ElfSymbols::name_at(uint64_t address) {
  if (std::optional<Plt::Target> target = plt_.target_at(address)) {
    std::optional<uint32_t> resolver = target->name.empty() ? find(target->resolver) : std::nullopt;
    std::string name = resolver ? read_name(*resolver, SymbolTable::Alias::kIfunc) : demangle(target->name);
    return name.empty() ? name : name + "@plt";
  }
  std::optional<uint32_t> function = find(address);
  if (!function) return {};
  auto [entry, is_new] = names_.try_emplace(*function);
  if (is_new) entry->second = read_name(*function, SymbolTable::Alias::kFunction);
  return entry->second;
}

std::optional<uint32_t> ElfSymbols::find(uint64_t address) {
  if (!table_) table_.emplace(symbol_file_);
  return table_->find(address);
}

std::string ElfSymbols::read_name(uint32_t function, SymbolTable::Alias wanted) const {
  return symbol_file_->was_overwritten() ? std::string() : demangle(table_->name_of(function, wanted));
}

}  // namespace isometer
