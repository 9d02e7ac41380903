#pragma once

#include <array>
#include <string_view>

#include "trace/bpf/abi.h"

namespace isometer::bpf {

struct FieldOffsets {
  std::array<uint64_t, kFieldCount> by_field;
  // The BTF id of the kernel's function bpf_rdonly_cast, or 0 if it has none.
  uint32_t cast_function;
};

constexpr const char* kKernelBtfPath = "/sys/kernel/btf/vmlinux";

// Where the running kernel has each field. Throws a SystemError that names the file, or with EOPNOTSUPP what
// the kernel lacks.
FieldOffsets read_field_offsets();

FieldOffsets parse_field_offsets(std::string_view btf);

}  // namespace isometer::bpf
