#include "unwind/expression.h"

#include <algorithm>

#include "unwind/cursor.h"

namespace isometer {
namespace {

constexpr size_t kMostOperations = 128;

// DW_OP_*
enum class Op : uint8_t {
  kDeref = 0x06,
  kConst1u = 0x08,
  kConst1s,
  kConst2u,
  kConst2s,
  kConst4u,
  kConst4s,
  kConst8u,
  kConst8s,
  kConstu,
  kConsts,
  kDup,
  kDrop,
  kOver,
  kPick,
  kSwap,
  kRot,
  kAbs = 0x19,
  kAnd,
  kDiv,
  kMinus,
  kMod,
  kMul,
  kNeg,
  kNot,
  kOr,
  kPlus,
  kPlusUconst,
  kShl,
  kShr,
  kShra,
  kXor,
  kBra,
  kEq,
  kGe,
  kGt,
  kLe,
  kLt,
  kNe,
  kSkip,
  kLit0 = 0x30,
  kLit31 = 0x4f,
  kBreg0 = 0x70,
  kBreg31 = 0x8f,
  kBregx = 0x92,
  kDerefSize = 0x94,
  kNop = 0x96,
};

std::optional<uint64_t> apply_binary(Op op, uint64_t a, uint64_t b) {
  int64_t signed_a = a, signed_b = b;
  if (b == 0 && (op == Op::kDiv || op == Op::kMod)) return {};
  switch (op) {
    case Op::kAnd:
      return a & b;
    case Op::kOr:
      return a | b;
    case Op::kXor:
      return a ^ b;
    case Op::kPlus:
      return a + b;
    case Op::kMinus:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kDiv:
      return signed_b == -1 ? -a : signed_a / signed_b;
    case Op::kMod:
      return a % b;
    case Op::kShl:
      return b < 64 ? a << b : 0;
    case Op::kShr:
      return b < 64 ? a >> b : 0;
    case Op::kShra:
      return signed_a >> std::min<uint64_t>(b, 63);
    case Op::kEq:
      return a == b;
    case Op::kNe:
      return a != b;
    case Op::kGe:
      return signed_a >= signed_b;
    case Op::kGt:
      return signed_a > signed_b;
    case Op::kLe:
      return signed_a <= signed_b;
    case Op::kLt:
      return signed_a < signed_b;
    default:
      return {};
  }
}

class StackMachine {
 public:
  StackMachine(std::string_view expression, const Registers& registers, const StackCopy& stack)
      : expression_(expression), registers_(registers), stack_(stack), in_(expression) {}

  Evaluation run(std::optional<uint64_t> cfa) {
    if (cfa) push(cfa);
    for (size_t count = 0; count < kMostOperations && !in_.is_at_end(); count++) step();
    if (in_.has_failed() || !in_.is_at_end() || depth_ == 0) return {{}, missing_address_};
    return {pop(), {}};
  }

 private:
  void push(std::optional<uint64_t> value) {
    if (!value || depth_ == values_.size()) return void(in_.fail());
    values_[depth_++] = *value;
  }

  uint64_t pop() { return depth_ > 0 ? values_[--depth_] : in_.fail(); }
  void pick(size_t index) { push(index < depth_ ? values_[depth_ - 1 - index] : in_.fail()); }

  // Moves the top value beneath the next `count` - 1.
  void rotate(size_t count) {
    if (depth_ < count) return void(in_.fail());
    uint64_t* end = values_.data() + depth_;
    std::rotate(end - count, end - 1, end);
  }

  void push_register(uint64_t number) {
    push(registers_.get(number));
    push(pop() + in_.sleb128());
  }

  void dereference(size_t length) {
    uint64_t address = pop();
    if (in_.has_failed() || length > sizeof(uint64_t)) return void(in_.fail());
    std::optional<uint64_t> value = stack_.read(address, length);
    if (!value) missing_address_ = address;
    push(value);
  }

  void jump_if(bool is_taken) {
    uint64_t distance = in_.fixed<int16_t>(), target = in_.address() + distance;
    if (!is_taken || in_.has_failed()) return;
    in_ = Cursor(expression_);
    in_.take(target);
  }

  void step() {
    uint8_t opcode = in_.byte();
    Op op{opcode};
    if (op >= Op::kLit0 && op <= Op::kLit31) return push(opcode - static_cast<uint8_t>(Op::kLit0));
    if (op >= Op::kBreg0 && op <= Op::kBreg31)
      return push_register(opcode - static_cast<uint8_t>(Op::kBreg0));
    switch (op) {
      case Op::kNop:
        return;
      case Op::kBregx:
        return push_register(in_.uleb128());
      case Op::kDeref:
        return dereference(sizeof(uint64_t));
      case Op::kDerefSize:
        return dereference(in_.byte());
      case Op::kConst1u:
        return push(in_.fixed<uint8_t>());
      case Op::kConst1s:
        return push(in_.fixed<int8_t>());
      case Op::kConst2u:
        return push(in_.fixed<uint16_t>());
      case Op::kConst2s:
        return push(in_.fixed<int16_t>());
      case Op::kConst4u:
        return push(in_.fixed<uint32_t>());
      case Op::kConst4s:
        return push(in_.fixed<int32_t>());
      case Op::kConst8u:
      case Op::kConst8s:
        return push(in_.fixed<uint64_t>());
      case Op::kConstu:
        return push(in_.uleb128());
      case Op::kConsts:
        return push(in_.sleb128());
      case Op::kDup:
        return pick(0);
      case Op::kOver:
        return pick(1);
      case Op::kPick:
        return pick(in_.byte());
      case Op::kDrop:
        return void(pop());
      case Op::kSwap:
        return rotate(2);
      case Op::kRot:
        return rotate(3);
      case Op::kAbs: {
        uint64_t value = pop();
        return push(static_cast<int64_t>(value) < 0 ? -value : value);
      }
      case Op::kNeg:
        return push(-pop());
      case Op::kNot:
        return push(~pop());
      case Op::kPlusUconst:
        return push(pop() + in_.uleb128());
      case Op::kSkip:
        return jump_if(true);
      case Op::kBra:
        return jump_if(pop() != 0);
      default: {
        uint64_t top = pop();
        return push(apply_binary(op, pop(), top));
      }
    }
  }

  const std::string_view expression_;
  const Registers& registers_;
  const StackCopy& stack_;
  Cursor in_;
  std::array<uint64_t, 32> values_{};
  size_t depth_ = 0;
  std::optional<uint64_t> missing_address_;
};

}  // namespace

Evaluation evaluate_expression(std::string_view expression, std::optional<uint64_t> cfa,
                               const Registers& registers, const StackCopy& stack) {
  return StackMachine(expression, registers, stack).run(cfa);
}

}  // namespace isometer
