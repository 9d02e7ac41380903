#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "os/unique_fd.h"
#include "symbols/kernel_lookup.h"

namespace isometer {

// The kernel's functions, from /proc/kallsyms. The whole file takes the kernel tens of milliseconds to write,
// so it is read only as far as the addresses that are asked for, and no further than its start where the
// kernel can be asked instead. One thread at a time may use it.
class KernelSymbols {
 public:
  static KernelSymbols read();

  KernelSymbols() = default;
  explicit KernelSymbols(UniqueFd kallsyms, std::unique_ptr<KernelLookup> lookup = nullptr);

  // False if the file cannot be read, or gives every address as 0.
  bool has_addresses() const { return !core_.empty(); }

  // Empty if no function holds the address. The name lasts as long as this object.
  std::string_view name_at(uint64_t address);

 private:
  // It reaches to the next one. An empty name marks the end of a function.
  struct Symbol {
    uint64_t start;
    uint32_t name;
    uint16_t length;
    // Numbered in the order of the file, from 1.
    uint16_t module;
  };

  void read_more();
  void add_line(std::string_view line);
  Symbol make_symbol(uint64_t start, std::string_view name);
  std::string_view text_of(const Symbol& symbol) const;
  const Symbol* find_in_core(uint64_t address);
  const Symbol* find_in_modules(uint64_t address);
  std::string_view listed_at(uint64_t address);

  std::unique_ptr<KernelLookup> lookup_;
  UniqueFd file_;
  std::string unparsed_;
  // The file begins with the kernel's own image, in order of address. Modules follow in no order.
  std::vector<Symbol> core_;
  bool is_core_whole_ = false;
  std::vector<Symbol> modules_;
  std::string module_;
  uint16_t module_count_ = 0;
  std::string names_;
  // By address.
  std::unordered_map<uint64_t, std::string_view> known_;
  std::unordered_set<std::string> demangled_;
};

}  // namespace isometer
