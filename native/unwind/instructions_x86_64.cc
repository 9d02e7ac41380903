#include "unwind/cursor.h"
#include "unwind/instructions.h"

namespace isometer {
namespace {

// What follows each opcode, from the opcode maps of Intel's manual, 16 to a row:
//   .  nothing     m  ModRM                p  it is a prefix     x  it is not followed here
//   b  1 byte      M  ModRM and 1 byte     w  2 bytes            v  an immediate of the operand's size
//   z  4 bytes, or 2 with prefix 0x66      Z  ModRM and the same
constexpr std::string_view kOneByteOperands =
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "xxxxxxxxxxxxxxxx"
    "................"
    "xxxmppppzZbMxxxx"
    "bbbbbbbbbbbbbbbb"
    "MZxMmmmmmmmmmmmm"
    "....x.....x.xx.."
    "xxxx....bz......"
    "bbbbbbbbvvvvvvvv"
    "MMw.xxMZx.xxxxxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbxxxxzzxbxxxx"
    "pxppx.mm..xx..mm";
constexpr std::string_view kTwoByteOperands =
    "mmmmx.xxxxxxxmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.xxxxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "MMMMmmm.xxmmmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "xx.mMmxxxxxmMmmm"
    "mmmmmmmmmxMmmmmm"
    "mmMmMMMm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";

// Registers as instructions number them, and their DWARF numbers.
constexpr unsigned kRsp = 4, kRbp = 5, kNoRegister = 16;
constexpr uint8_t kDwarfNumbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

struct Fields {
  // 0 for a one-byte opcode, 1 after 0x0f, 2 after 0x0f38 and 3 after 0x0f3a.
  unsigned map = 0;
  uint8_t opcode = 0;
  uint8_t rex = 0;
  unsigned reg = kNoRegister;
  // ModRM's other operand is either a register, or memory. `base` is set only if there is no index.
  unsigned rm = kNoRegister;
  unsigned base = kNoRegister;
  bool is_rip_relative = false;
  int64_t displacement = 0;
  int64_t immediate = 0;

  unsigned opcode_extension() const { return reg & 7; }
  unsigned register_in_opcode() const { return (opcode & 7) | (rex & 1) << 3; }
};

void take_opcode(Cursor& in, uint8_t first, Fields& fields) {
  if (first == 0x0f) {
    fields.map = in.rest().starts_with('\x38') ? 2 : in.rest().starts_with('\x3a') ? 3 : 1;
    if (fields.map > 1) in.byte();
  } else if (first == 0xc5) {  // Two-byte VEX
    fields.map = 1;
    in.byte();
  } else if (first == 0xc4 || first == 0x62) {  // Three-byte VEX, and EVEX
    fields.map = in.byte() & 7;
    in.take(first == 0xc4 ? 1 : 2);
    if (fields.map < 1 || fields.map > 3) in.fail();
  }
  fields.opcode = fields.map == 0 ? first : in.byte();
}

void take_modrm(Cursor& in, Fields& fields) {
  uint8_t modrm = in.byte(), mod = modrm >> 6, low = modrm & 7, high = (fields.rex & 1) << 3;
  fields.reg = (modrm >> 3 & 7) | (fields.rex & 4) << 1;
  if (mod == 3) {
    fields.rm = low | high;
    return;
  }
  fields.is_rip_relative = mod == 0 && low == kRbp;
  bool has_index = false;
  if (low == kRsp) {
    uint8_t sib = in.byte();
    has_index = (sib >> 3 & 7) != kRsp || (fields.rex & 2);
    low = sib & 7;
  }
  bool has_base = mod != 0 || low != kRbp;
  if (has_base && !has_index) fields.base = low | high;
  if (mod == 1) fields.displacement = in.fixed<int8_t>();
  if (mod == 2 || !has_base) fields.displacement = in.fixed<int32_t>();
}

Fields take_fields(Cursor& in) {
  Fields fields;
  bool is_16_bit = false;
  uint8_t first = in.byte();
  for (; kOneByteOperands[first] == 'p'; first = in.byte()) is_16_bit |= first == 0x66;
  if ((first & 0xf0) == 0x40) {
    fields.rex = first;
    first = in.byte();
  }
  bool is_64_bit = fields.rex & 8;
  take_opcode(in, first, fields);
  char operands = fields.map == 0   ? kOneByteOperands[fields.opcode]
                  : fields.map == 1 ? kTwoByteOperands[fields.opcode]
                  : fields.map == 2 ? 'm'
                                    : 'M';
  if (operands == 'x' || operands == 'p') in.fail();
  if (operands == 'm' || operands == 'M' || operands == 'Z') take_modrm(in, fields);
  bool is_test = fields.map == 0 && (fields.opcode & 0xfe) == 0xf6 && fields.opcode_extension() < 2;
  if (is_test) operands = fields.opcode == 0xf6 ? 'b' : 'z';
  if (operands == 'b' || operands == 'M') {
    fields.immediate = in.fixed<int8_t>();
  } else if (operands == 'v' && is_64_bit) {
    in.take(8);
  } else if (operands == 'w' || operands == 'z' || operands == 'Z' || operands == 'v') {
    fields.immediate =
        operands == 'w' || (is_16_bit && !is_64_bit) ? in.fixed<int16_t>() : in.fixed<int32_t>();
  }
  return fields;
}

// The register that a one-byte opcode may write.
unsigned destination(const Fields& fields) {
  uint8_t opcode = fields.opcode;
  bool is_compare = (opcode & 0xfc) == 0x38 || ((opcode & 0xfc) == 0x80 && fields.opcode_extension() == 7);
  if (is_compare) return kNoRegister;
  if ((opcode & 0xf8) == 0xb8 || (opcode & 0xf8) == 0x58) return fields.register_in_opcode();
  bool writes_reg = (opcode < 0x40 && (opcode & 2)) || opcode == 0x63 || opcode == 0x69 || opcode == 0x6b ||
                    opcode == 0x8b || opcode == 0x8d || (opcode == 0x87 && fields.reg == kRsp);
  return writes_reg ? fields.reg : fields.rm;
}

Instruction write_to_stack_pointer(const Fields& fields) {
  auto add = [](int64_t bytes) { return Instruction{.kind = Instruction::kPlain, .stack_change = bytes}; };
  bool has_immediate = fields.opcode == 0x81 || fields.opcode == 0x83;
  if (has_immediate && fields.opcode_extension() == 0) return add(fields.immediate);
  if (has_immediate && fields.opcode_extension() == 5) return add(-fields.immediate);
  if (fields.opcode == 0x8d && fields.base == kRsp) return add(fields.displacement);
  bool is_from_rbp = (fields.opcode == 0x89 && fields.reg == kRbp) ||
                     (fields.opcode == 0x8b && fields.rm == kRbp) ||
                     (fields.opcode == 0x8d && fields.base == kRbp);
  return {is_from_rbp ? Instruction::kLeavesFrame : Instruction::kOpaque};
}

Instruction classify(const Fields& fields) {
  using enum Instruction::Kind;
  uint8_t opcode = fields.opcode;
  if (fields.map == 1 && (opcode & 0xf0) == 0x80) return {.kind = kBranch, .distance = fields.immediate};
  if (fields.map != 0) return {kPlain};
  if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0)
    return {.kind = kBranch, .distance = fields.immediate};
  if (opcode == 0xe9 || opcode == 0xeb) return {.kind = kJump, .distance = fields.immediate};
  if (opcode == 0xc2 || opcode == 0xc3) return {kReturn};
  if (opcode == 0xc9) return {kLeavesFrame};
  auto is_group_5 = [&](unsigned extension) {
    return opcode == 0xff && fields.opcode_extension() == extension;
  };
  if (opcode == 0xe8 || is_group_5(2)) return {kCall};
  if (is_group_5(4)) {
    bool is_table = fields.rm == kNoRegister && fields.base == kNoRegister && !fields.is_rip_relative;
    return {is_table ? kOpaque : kIndirectJump};
  }
  if ((opcode & 0xf8) == 0x50 || opcode == 0x68 || opcode == 0x6a || is_group_5(6)) {
    return {.kind = kPlain, .stack_change = -8, .is_push = true};
  }
  unsigned target = destination(fields);
  if (target == kRsp) return write_to_stack_pointer(fields);
  if ((opcode & 0xf8) == 0x58)
    return {.kind = kPlain, .stack_change = 8, .load = {{kDwarfNumbers[target], 0}}};
  if (opcode == 0x8f) return {.kind = kPlain, .stack_change = 8};
  if (target == kRbp) {
    if ((opcode == 0x89 && fields.reg == kRsp) || (opcode == 0x8b && fields.rm == kRsp))
      return {kBuildsFrame};
    if (opcode == 0x8b && fields.base == kRbp && fields.displacement == 0) return {kLeavesFrame};
  }
  if (opcode == 0x8b && fields.base == kRsp && (fields.rex & 8)) {
    return {.kind = kPlain, .load = {{kDwarfNumbers[target], fields.displacement}}};
  }
  return {kPlain};
}

}  // namespace

Instruction decode_x86_64(std::string_view code) {
  Cursor in(code.substr(0, kMostInstructionBytes));
  Fields fields = take_fields(in);
  if (in.has_failed()) return {};
  Instruction instruction = classify(fields);
  instruction.length = in.address();
  instruction.distance += instruction.length;
  return instruction;
}

}  // namespace isometer
