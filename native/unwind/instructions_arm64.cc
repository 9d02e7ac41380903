#include "unwind/cursor.h"
#include "unwind/instructions.h"

namespace isometer {
namespace {

constexpr unsigned kX29 = 29, kX30 = 30, kSp = 31;

// The encodings are those of the Arm Architecture Reference Manual, section C4.
struct Word {
  uint32_t value;

  bool matches(uint32_t mask, uint32_t pattern) const { return (value & mask) == pattern; }
  unsigned bits(unsigned low, unsigned count) const { return value >> low & ((1u << count) - 1); }
  int64_t signed_bits(unsigned low, unsigned count) const {
    return static_cast<int32_t>(value << (32 - low - count)) >> (32 - count);
  }
  unsigned target() const { return bits(0, 5); }
  unsigned base() const { return bits(5, 5); }
};

Instruction classify_load_or_store(Word word) {
  using enum Instruction::Kind;
  bool is_pair = word.matches(0x38000000, 0x28000000), is_vector = word.bits(26, 1),
       is_load = word.bits(22, 1);
  if (!is_pair && !word.matches(0x38000000, 0x38000000)) return {kPlain};
  bool has_link_register = !is_vector && (word.target() == kX30 || (is_pair && word.bits(10, 5) == kX30));
  if (has_link_register && is_load) return {kLeavesFrame};
  if (word.base() != kSp) return {kPlain};
  bool writes_back = is_pair ? word.bits(23, 1) : word.matches(0x3b200400, 0x38000400);
  if (has_link_register) return {.kind = kBuildsFrame, .is_push = writes_back};
  if (is_pair && writes_back) {
    unsigned scale = 2 + (is_vector ? word.bits(30, 2) : word.bits(31, 1));
    return {.kind = kPlain, .stack_change = word.signed_bits(15, 7) * (1 << scale)};
  }
  return {.kind = kPlain, .stack_change = writes_back ? word.signed_bits(12, 9) : 0};
}

Instruction classify_add_immediate(Word word) {
  using enum Instruction::Kind;
  if (word.target() == kX29 && word.base() == kSp) return {kBuildsFrame};
  if (word.target() != kSp) return {kPlain};
  if (word.base() != kSp) return {word.base() == kX29 ? kLeavesFrame : kOpaque};
  int64_t bytes = word.bits(10, 12) << 12 * word.bits(22, 1);
  return {.kind = kPlain, .stack_change = word.bits(30, 1) ? -bytes : bytes};
}

Instruction classify(Word word) {
  using enum Instruction::Kind;
  if (word.matches(0xfc000000, 0x14000000)) return {.kind = kJump, .distance = 4 * word.signed_bits(0, 26)};
  if (word.matches(0xfc000000, 0x94000000) || word.matches(0xfee00000, 0xd6200000)) return {kCall};
  if (word.matches(0xff000000, 0x54000000) || word.matches(0x7e000000, 0x34000000)) {  // b.cond, cbz, cbnz
    return {.kind = kBranch, .distance = 4 * word.signed_bits(5, 19)};
  }
  if (word.matches(0x7e000000, 0x36000000)) {  // tbz, tbnz
    return {.kind = kBranch, .distance = 4 * word.signed_bits(5, 14)};
  }
  if (word.value == 0xd65f03c0 || word.matches(0xfffffbff, 0xd65f0bff))
    return {kReturn};  // ret, retaa, retab
  if (word.matches(0xfee00000, 0xd6000000)) return {kIndirectJump};
  bool traps = word.matches(0xff000000, 0xd4000000) && !word.matches(0xffe0001f, 0xd4000001);  // But for svc
  if (traps || word.matches(0xffff0000, 0) || word.matches(0xfe000000, 0xd6000000)) return {kOpaque};
  if (word.matches(0x0a000000, 0x08000000)) return classify_load_or_store(word);
  if (word.matches(0xbf800000, 0x91000000)) return classify_add_immediate(word);
  // add and sub of an extended register, and `and` of an immediate, are the other ways to write sp.
  bool may_write_sp = word.matches(0xbfe00000, 0x8b200000) || word.matches(0xff800000, 0x92000000);
  bool is_data_processing = word.matches(0x1c000000, 0x10000000) || word.matches(0x0e000000, 0x0a000000);
  if ((may_write_sp && word.target() == kSp) || (is_data_processing && word.target() == kX30))
    return {kOpaque};
  return {kPlain};
}

}  // namespace

Instruction decode_arm64(std::string_view code) {
  Instruction instruction = classify({static_cast<uint32_t>(Cursor(code).fixed<uint32_t>())});
  instruction.length = 4;
  return instruction;
}

}  // namespace isometer
