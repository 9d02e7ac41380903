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
  std::optional<Plt::Target> target = plt_.target_at(address);
  if (!target) return function_at(address);
  std::string name = target->name.empty() ? function_at(target->resolver) : demangle(target->name);
  return name.empty() ? name : name + "@plt";
}

std::string ElfSymbols::function_at(uint64_t address) {
  if (!table_) table_.emplace(symbol_file_);
  std::optional<uint32_t> function = table_->find(address);
  if (!function) return {};
  auto [entry, is_new] = names_.try_emplace(*function);
  if (is_new && !symbol_file_->was_overwritten()) entry->second = demangle(table_->name_of(*function));
  return entry->second;
}

}  // namespace isometer
