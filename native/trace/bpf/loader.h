#pragma once

#include <array>
#include <span>

#include "os/unique_fd.h"
#include "trace/bpf/field_offsets.h"

namespace isometer::bpf {

using Maps = std::array<UniqueFd, kMapCount>;

// Fills in the placeholders of compiled programs, and loads them. It throws a SystemError.
class Loader {
 public:
  Loader();

  UniqueFd load(const char* name, std::span<const uint64_t> compiled, const Maps& maps);

 private:
  UniqueFd link_and_load(const char* name, std::span<const uint64_t> compiled, const Maps& maps) const;

  FieldOffsets offsets_;
  UniqueFd function_types_;
};

}  // namespace isometer::bpf
