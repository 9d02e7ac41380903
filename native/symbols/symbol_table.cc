#include "symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

namespace isometer {
namespace {

// A linker that folds identical functions can give one address thousands of names.
constexpr uint32_t kMostAliases = 32;

constexpr uint16_t kHiddenVersion = 0x8000;

// arm64's mapping symbols, such as `$x` and `$d.1`, mark where code and data begin. They and an assembler's
// local labels name no function.
bool is_marker(std::string_view name) {
  return name.empty() || name.starts_with('$') || name.starts_with(".L");
}

}  // namespace

SymbolTable::SymbolTable(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {
  const Elf64_Shdr* table = file_->find_section_of_type(SHT_SYMTAB);
  if (!table) table = file_->find_section_of_type(SHT_DYNSYM);
  if (!table || table->sh_link >= file_->sections().size()) return;
  names_ = file_->sections()[table->sh_link];
  bool is_complete = read_symbols(*table);
  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    return a.start != b.start ? a.start < b.start : a.size > b.size;
  });
  if (is_complete) extend_unsized();
  std::erase_if(symbols_, [](const Symbol& symbol) { return symbol.size == 0 || !symbol.is_code(); });
  symbols_.shrink_to_fit();
  link_nested();
}

// Keeps the symbols of executable sections. Returns whether the table is complete, which one with no local
// symbols is not.
bool SymbolTable::read_symbols(const Elf64_Shdr& table) {
  std::string versions;
  const Elf64_Shdr* version_table = file_->find_section_of_type(SHT_GNU_versym);
  if (version_table && table.sh_type == SHT_DYNSYM) {
    versions =
        file_->read(version_table->sh_offset, std::min(version_table->sh_size, 2 * ElfFile::kMostEntries));
  }
  const std::vector<Elf64_Shdr>& sections = file_->sections();
  symbols_.reserve(
      std::min(std::min(table.sh_size, file_->size()) / sizeof(Elf64_Sym), ElfFile::kMostEntries));
  bool has_locals = false;
  uint64_t count = 0;
  file_->for_each_entry<Elf64_Sym>(table, [&](const Elf64_Sym& entry) {
    uint64_t index = count++;
    uint8_t type = ELF64_ST_TYPE(entry.st_info), binding = ELF64_ST_BIND(entry.st_info);
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx >= sections.size() || type == STT_SECTION) return;
    has_locals |= binding == STB_LOCAL;
    const Elf64_Shdr& section = sections[entry.st_shndx];
    if (!(section.sh_flags & SHF_EXECINSTR) || entry.st_value - section.sh_addr >= section.sh_size) return;
    symbols_.push_back({
        .start = entry.st_value,
        .size = static_cast<uint32_t>(std::min<uint64_t>(entry.st_size, UINT32_MAX)),
        .name = entry.st_name,
        .outer = kNone,
        .section = entry.st_shndx,
        .binding = binding,
        .type = type,
        .is_old_version = (value_at<uint16_t>(versions, 2 * index) & kHiddenVersion) != 0,
    });
  });
  return has_locals && table.sh_type == SHT_SYMTAB;
}

// Assembly often gives its functions no size. Such a symbol reaches to the next one, or to the end of its
// section. One that lies in a function with a size is only a label there.
void SymbolTable::extend_unsized() {
  uint64_t sized_end = 0;
  std::erase_if(symbols_, [&](const Symbol& symbol) {
    if (symbol.size > 0) {
      if (symbol.is_code()) sized_end = std::max(sized_end, symbol.start + symbol.size);
      return false;
    }
    return symbol.start < sized_end ||
           (symbol.type == STT_NOTYPE && is_marker(file_->read_string(names_, symbol.name)));
  });
  uint64_t next = UINT64_MAX;
  for (size_t index = symbols_.size(); index-- > 0;) {
    Symbol& symbol = symbols_[index];
    if (index + 1 < symbols_.size() && symbols_[index + 1].start > symbol.start)
      next = symbols_[index + 1].start;
    if (symbol.size > 0) continue;
    const Elf64_Shdr& section = file_->sections()[symbol.section];
    uint64_t rest_of_section = section.sh_size - (symbol.start - section.sh_addr);
    symbol.size = std::min<uint64_t>({next - symbol.start, rest_of_section, UINT32_MAX});
  }
}

void SymbolTable::link_nested() {
  for (uint32_t index = 1; index < symbols_.size(); index++) {
    uint32_t outer = index - 1;
    while (outer != kNone && !symbols_[outer].covers(symbols_[index].start)) outer = symbols_[outer].outer;
    symbols_[index].outer = outer;
  }
}

std::optional<uint32_t> SymbolTable::find(uint64_t address) const {
  auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                    [&](const Symbol& symbol) { return symbol.start <= address; });
  if (after == symbols_.begin()) return {};
  for (uint32_t index = after - symbols_.begin() - 1; index != kNone; index = symbols_[index].outer) {
    if (symbols_[index].covers(address)) return index;
  }
  return {};
}

std::string SymbolTable::name_of(uint32_t function, Alias wanted) const {
  // The least wins: `malloc` over `__libc_malloc`, `strchr` over the weak `index`, `mmap` over `mmap64`.
  using Rank = std::tuple<bool, bool, bool, size_t, bool, bool, int64_t, std::string>;
  std::optional<Rank> best;
  for (uint32_t back = 0; back <= std::min(function, kMostAliases); back++) {
    const Symbol& alias = symbols_[function - back];
    if (alias.start != symbols_[function].start || alias.size != symbols_[function].size) break;
    std::string name = file_->read_string(names_, alias.name);
    // In a .symtab the current version is written `name@@VERSION`, and an old one `name@VERSION`. Go puts the
    // sign in names too, but only after a package's path.
    bool is_old_version = alias.is_old_version;
    if (size_t at = name.find_first_of("@/"); at != name.npos && name[at] == '@') {
      is_old_version = name[at + 1] != '@';
      name.resize(at);
    }
    if (name.empty()) continue;
    // Of local names the longest wins, as in perf, unless it is one of those that glibc and GCC make up.
    bool is_local = alias.binding == STB_LOCAL;
    bool is_made_up = name.starts_with("__GI_") || name.ends_with(".localalias");
    Rank rank{is_old_version,
              alias.type != static_cast<uint8_t>(wanted),
              is_made_up,
              name.find_first_not_of('_'),
              is_local,
              alias.binding == STB_WEAK,
              is_local ? -std::ssize(name) : std::ssize(name),
              name};
    if (!best || rank < *best) best = std::move(rank);
  }
  return best ? std::get<std::string>(*best) : std::string();
}

}  // namespace isometer
