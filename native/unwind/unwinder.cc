#include "unwind/unwinder.h"

namespace isometer {

CallFrames::CallFrames(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {}
CallFrames::~CallFrames() = default;
std::optional<uint64_t> CallFrames::function_start(uint64_t) { return {}; }

uint64_t sampled_register_mask() { return 0x1c0; }
uint64_t sampled_address(std::span<const uint64_t> registers) { return registers[2]; }

StackEnd unwind(const StackSnapshot& snapshot, CodeMap&, std::vector<uint64_t>& addresses) {
  addresses.assign(1, sampled_address(snapshot.registers));
  return StackEnd::kBroken;
}

}  // namespace isometer
