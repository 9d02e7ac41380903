#pragma once

#include <cstdint>
#include <string_view>

namespace isometer {

// The kernel's functions, from /proc/kallsyms.
class KernelSymbols {
 public:
  // Reads the file, which takes the kernel tens of milliseconds.
  static KernelSymbols read();

  // False if the file cannot be read, or gives every address as 0.
  bool has_addresses() const;

  // Empty if no function holds the address.
  std::string_view name_at(uint64_t address) const;
};

}  // namespace isometer
