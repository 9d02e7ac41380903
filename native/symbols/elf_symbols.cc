#include "symbols/elf_symbols.h"

#include "symbols/kernel_symbols.h"
#include "symbols/perf_map.h"

namespace isometer {

ElfSymbols::ElfSymbols(std::shared_ptr<const ElfFile>, int, const std::string&) {}
ElfSymbols::~ElfSymbols() = default;
std::string ElfSymbols::name_at(uint64_t) { return {}; }
KernelSymbols KernelSymbols::read() { return {}; }
bool KernelSymbols::has_addresses() const { return false; }
std::string_view KernelSymbols::name_at(uint64_t) const { return {}; }
PerfMap::PerfMap(UniqueFd) {}
void PerfMap::refresh() {}
std::string_view PerfMap::name_at(uint64_t) const { return {}; }

}  // namespace isometer
