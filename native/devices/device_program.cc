#include "devices/device_program.h"

namespace isometer {
namespace {

// The program's argument is three 32-bit words. The low half of the first is the kind of device.
constexpr int16_t kKindOffset = 0;
constexpr int16_t kMajorOffset = 4;
constexpr int16_t kMinorOffset = 8;
constexpr int32_t kKindMask = 0xffff;
constexpr int32_t kCharacterDevice = 2;

}  // namespace

std::vector<bpf_insn> compile_device_filter(const DeviceFilter& filter) {
  std::vector<bpf_insn> program;
  std::vector<size_t> jumps_to_allow;
  auto load = [&](int16_t offset) {
    program.push_back({BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, offset, 0});
  };
  auto allow_if = [&](uint8_t comparison, int32_t value) {
    jumps_to_allow.push_back(program.size());
    program.push_back({static_cast<uint8_t>(BPF_JMP | comparison | BPF_K), BPF_REG_2, 0, 0, value});
  };
  auto answer = [&](bool allowed) {
    program.push_back({BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed});
    program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
  };

  load(kKindOffset);
  program.push_back({BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, kKindMask});
  allow_if(BPF_JNE, kCharacterDevice);
  load(kMajorOffset);
  allow_if(BPF_JNE, filter.major);
  load(kMinorOffset);
  allow_if(BPF_JGE, filter.minors);
  for (uint32_t minor : filter.open_minors) allow_if(BPF_JEQ, minor);
  answer(false);
  for (size_t jump : jumps_to_allow) program[jump].off = program.size() - jump - 1;
  answer(true);
  return program;
}

}  // namespace isometer
