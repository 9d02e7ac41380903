#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "os/unique_fd.h"
#include "trace/bpf/mapping.h"

namespace isometer {

// Has the kernel name one of its addresses, by a BPF program that prints it with `%ps`. That takes
// microseconds, where /proc/kallsyms takes tens of milliseconds. One thread at a time may use it.
class KernelLookup {
 public:
  // Null before Linux 5.13, and without the right to load tracing programs.
  static std::unique_ptr<KernelLookup> open();

  // The symbol, valid until the next call. It is empty if none holds the address, and absent on a failure.
  std::optional<std::string_view> symbol_at(uint64_t address);

 private:
  KernelLookup();

  UniqueFd output_;
  bpf::Mapping text_;
  UniqueFd program_;
};

}  // namespace isometer
