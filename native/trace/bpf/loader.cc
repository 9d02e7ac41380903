#include "trace/bpf/loader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "os/files.h"
#include "os/system_error.h"
#include "trace/bpf/calls.h"
#include "trace/bpf/instructions.h"

namespace isometer::bpf {
namespace {

static_assert(std::endian::native == std::endian::little,
              "The programs are compiled for little-endian machines");

constexpr int32_t kProbeReadKernel = 113;

// The programs' `read_word`, which takes an address in register 1 and returns in register 0.
std::vector<Instruction> read_word(uint32_t cast_function) {
  // return *(uint64_t*)bpf_rdonly_cast(address, 0). The kernel makes this a plain load that survives a fault,
  // so the CPU can wait for several at once.
  if (cast_function) {
    return {{kSet, 2, 0, 0, 0},
            {kCall, 0, kKernelFunction, 0, static_cast<int32_t>(cast_function)},
            {kLoad, 0, 0, 0, 0},
            {kExit, 0, 0, 0, 0}};
  }
  // bpf_probe_read_kernel(&word, 8, address); return word.
  return {{kCopy, 3, 1, 0, 0}, {kCopy, 1, kFramePointer, 0, 0},          {kAdd, 1, 0, 0, -8},
          {kSet, 2, 0, 0, 8},  {kCall, 0, kHelper, 0, kProbeReadKernel}, {kLoad, 0, kFramePointer, -8, 0},
          {kExit, 0, 0, 0, 0}};
}

constexpr const char* kLockdownPath = "/sys/kernel/security/lockdown";

bool is_locked_down() {
  return read_file(kLockdownPath).value_or("").find("[confidentiality]") != std::string::npos;
}

}  // namespace

Loader::Loader() : offsets_(read_field_offsets()), function_types_(load_function_types()) {}

UniqueFd Loader::link_and_load(const char* name, std::span<const uint64_t> compiled, const Maps& maps) const {
  std::vector<Instruction> code(compiled.size());
  std::memcpy(code.data(), compiled.data(), compiled.size_bytes());
  std::vector<uint32_t> functions = {0, static_cast<uint32_t>(compiled.size())};
  for (size_t next = 1; next <= compiled.size(); next++) {
    Instruction& instruction = code[next - 1];
    int32_t index = instruction.immediate & 0xff, placeholder = instruction.immediate - index;
    if (instruction.opcode == kLoadConstant && instruction.source == kFunction) {
      functions.push_back(next + instruction.immediate);
    } else if (placeholder == kFieldPlaceholder) {
      instruction.immediate = offsets_.by_field[index];
    } else if (placeholder == kMapPlaceholder || placeholder == kValuePlaceholder) {
      instruction.source = placeholder == kMapPlaceholder ? kMapDescriptor : kMapValue;
      instruction.immediate = maps[index].get();
    } else if (placeholder == kReadWordPlaceholder) {
      instruction.source = kOwnFunction;
      instruction.immediate = compiled.size() - next;
    }
  }
  for (Instruction instruction : read_word(offsets_.cast_function)) code.push_back(instruction);
  std::ranges::sort(functions);
  functions.erase(std::unique(functions.begin(), functions.end()), functions.end());
  return load_program(name, std::as_bytes(std::span(code)), functions, function_types_.get());
}

UniqueFd Loader::load(const char* name, std::span<const uint64_t> compiled, const Maps& maps) try {
  return link_and_load(name, compiled, maps);
} catch (const SystemError& error) {
  // Lockdown hides the helper that reads kernel memory, and the verifier then calls the program invalid.
  if (error.number == EINVAL && is_locked_down()) throw SystemError(EACCES, kLockdownPath);
  // Linux has had the cast since 6.2, but takes one to no type only from 6.17, and only with its JIT.
  if (std::exchange(offsets_.cast_function, 0)) return load(name, compiled, maps);
  throw;
}

}  // namespace isometer::bpf
