#include "unwind/cfi_program.h"

#include <algorithm>

namespace isometer {
namespace {

constexpr size_t kMostRememberedStates = 32;

// DW_CFA_*. The last three have an operand in their low six bits.
enum Opcode : uint8_t {
  kNop = 0x00,
  kSetLoc = 0x01,
  kAdvanceLoc1 = 0x02,
  kAdvanceLoc2 = 0x03,
  kAdvanceLoc4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefCfa = 0x0c,
  kDefCfaRegister = 0x0d,
  kDefCfaOffset = 0x0e,
  kDefCfaExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSf = 0x11,
  kDefCfaSf = 0x12,
  kDefCfaOffsetSf = 0x13,
  kValOffset = 0x14,
  kValOffsetSf = 0x15,
  kValExpression = 0x16,
  kAarch64NegateRaStateWithPc = 0x2c,
  kAarch64NegateRaState = 0x2d,
  kGnuArgsSize = 0x2e,
  kGnuNegativeOffsetExtended = 0x2f,
  kAdvanceLoc = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

struct Row {
  // The register and the offset outlast an expression, as hand-written assembly expects.
  uint64_t cfa_register = kRegisterCount;
  uint64_t cfa_offset = 0;
  std::optional<Rule> cfa_expression;
  std::array<Rule, kRegisterCount> registers;
};

// A register that is not sampled gets a number whose value is never known.
Rule register_rule(uint64_t source, uint64_t offset) {
  return {.kind = Rule::kRegister,
          .source = static_cast<uint8_t>(std::min<uint64_t>(source, kRegisterCount)),
          .operand = offset};
}

class Interpreter {
 public:
  Interpreter(const Fde& fde, uint64_t address) : fde_(fde), address_(address), location_(fde.start) {}

  std::optional<FrameRules> run() {
    if (fde_.cie.return_address >= kRegisterCount || !run(fde_.cie.instructions)) return {};
    initial_ = row_;
    if (!run(fde_.instructions)) return {};
    return rules();
  }

 private:
  bool run(Cursor instructions) {
    in_ = instructions;
    while (!in_.is_at_end() && location_ <= address_) step();
    return !in_.has_failed();
  }

  void step() {
    uint8_t opcode = in_.byte(), low_bits = opcode & 0x3f;
    switch (opcode < kAdvanceLoc ? opcode : opcode - low_bits) {
      case kNop:
      case kAarch64NegateRaState:  // Every return address is stripped of its signature, signed or not.
      case kAarch64NegateRaStateWithPc:
        break;
      case kGnuArgsSize:
        in_.uleb128();
        break;
      case kSetLoc:
        location_ = in_.pointer(fde_.cie.pointer_encoding);
        break;
      case kAdvanceLoc:
        return advance(low_bits);
      case kAdvanceLoc1:
        return advance(in_.byte());
      case kAdvanceLoc2:
        return advance(in_.fixed<uint16_t>());
      case kAdvanceLoc4:
        return advance(in_.fixed<uint32_t>());
      case kRememberState:
        if (remembered_.size() == kMostRememberedStates) in_.fail();
        return remembered_.push_back(row_);
      case kRestoreState:
        if (remembered_.empty()) return void(in_.fail());
        row_ = remembered_.back();
        return remembered_.pop_back();
      case kDefCfa:
      case kDefCfaSf:
      case kDefCfaRegister:
        row_.cfa_expression.reset();
        row_.cfa_register = in_.uleb128();
        if (opcode == kDefCfa) row_.cfa_offset = in_.uleb128();
        if (opcode == kDefCfaSf) row_.cfa_offset = in_.sleb128() * fde_.cie.data_alignment;
        break;
      case kDefCfaOffset:
        row_.cfa_offset = in_.uleb128();
        break;
      case kDefCfaOffsetSf:
        row_.cfa_offset = in_.sleb128() * fde_.cie.data_alignment;
        break;
      case kDefCfaExpression:
        row_.cfa_expression = take_expression(Rule::kValExpression);
        break;
      case kOffset:
        return define_register(low_bits, kOffsetExtended);
      case kRestore:
        return define_register(low_bits, kRestoreExtended);
      default:
        return define_register(in_.uleb128(), opcode);
    }
  }

  void advance(uint64_t delta) { location_ += delta * fde_.cie.code_alignment; }

  void define_register(uint64_t number, uint8_t opcode) {
    Rule rule = take_rule(number, opcode);
    if (number < kRegisterCount) row_.registers[number] = rule;
  }

  Rule take_rule(uint64_t number, uint8_t opcode) {
    auto factored = [&](Rule::Kind kind, uint64_t offset) {
      return Rule{.kind = kind, .operand = offset * fde_.cie.data_alignment};
    };
    switch (opcode) {
      case kOffsetExtended:
        return factored(Rule::kOffset, in_.uleb128());
      case kOffsetExtendedSf:
        return factored(Rule::kOffset, in_.sleb128());
      case kGnuNegativeOffsetExtended:
        return factored(Rule::kOffset, -in_.uleb128());
      case kValOffset:
        return factored(Rule::kValOffset, in_.uleb128());
      case kValOffsetSf:
        return factored(Rule::kValOffset, in_.sleb128());
      case kRestoreExtended:
        return number < kRegisterCount ? initial_.registers[number] : Rule{};
      case kUndefined:
        return {Rule::kUndefined};
      case kSameValue:
        return {Rule::kSameValue};
      case kRegister:
        return register_rule(in_.uleb128(), 0);
      case kExpression:
        return take_expression(Rule::kExpression);
      case kValExpression:
        return take_expression(Rule::kValExpression);
      default:
        in_.fail();
        return {};
    }
  }

  Rule take_expression(Rule::Kind kind) {
    std::string_view bytes = in_.take(in_.uleb128());
    if (bytes.size() > UINT8_MAX) bytes = in_.take(in_.fail());
    Rule rule{.kind = kind,
              .expression_length = static_cast<uint8_t>(bytes.size()),
              .operand = expressions_.size()};
    expressions_ += bytes;
    return rule;
  }

  FrameRules rules() const {
    FrameRules rules;
    // Of all the expressions that were met, only those that still hold are kept.
    auto keep = [&](Rule rule) {
      if (rule.kind != Rule::kExpression && rule.kind != Rule::kValExpression) return rule;
      rules.expressions.append(expressions_, rule.operand, rule.expression_length);
      rule.operand = rules.expressions.size() - rule.expression_length;
      return rule;
    };
    rules.origin = FrameRules::kCallFrameInformation;
    rules.return_address = fde_.cie.return_address;
    rules.is_outermost = row_.registers[rules.return_address].kind == Rule::kUndefined;
    rules.is_signal_frame = fde_.cie.is_signal_frame;
    rules.cfa = keep(row_.cfa_expression.value_or(register_rule(row_.cfa_register, row_.cfa_offset)));
    for (uint8_t number = 0; number < kRegisterCount; number++) {
      if (row_.registers[number].kind == Rule::kSameValue) continue;
      rules.registers.emplace_back(keep(row_.registers[number])).target = number;
    }
    return rules;
  }

  const Fde& fde_;
  const uint64_t address_;
  uint64_t location_;
  Cursor in_;
  Row row_;
  Row initial_;
  std::vector<Row> remembered_;
  std::string expressions_;
};

}  // namespace

std::optional<FrameRules> run_cfi_program(const Fde& fde, uint64_t address) {
  return Interpreter(fde, address).run();
}

}  // namespace isometer
