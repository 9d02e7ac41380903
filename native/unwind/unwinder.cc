#include "unwind/unwinder.h"

#include "unwind/expression.h"

namespace isometer {
namespace {

// perf's order on x86-64 is ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15. On arm64 it is DWARF's.
constexpr uint64_t kSampledRegisters = kIsArm64 ? 0x1ffffffff : 0xff01ff;
constexpr uint8_t kX86DwarfNumbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr size_t kSampledProgramCounter = kIsArm64 ? 32 : 8;

// An address further than this beyond the copy is taken for a stray value, and not for a deep stack. It is
// the usual limit on a stack's size.
constexpr uint64_t kMostFrameBytes = 8 << 20;
// A signal's frame holds every register. Code that was interrupted further away was on another stack.
constexpr uint64_t kMostSignalFrameBytes = 16 << 10;

// Removes arm64's pointer authentication code. Where its bits lie is the same for every process.
uint64_t strip_signature(uint64_t address) {
#if defined(__aarch64__)
  register uint64_t link_register asm("x30") = address;
  asm("hint #7" : "+r"(link_register));  // xpaclri, which older processors pass over
  return link_register;
#else
  return address;
#endif
}

struct Frame {
  Registers registers;
  // The stack pointer is at least this. On arm64 a frame pointer does not tell more.
  uint64_t stack_floor = 0;
  // Otherwise a sample or a signal interrupted it, and all its registers are live.
  bool is_at_return_address = false;
  CodeLocation location;

  uint64_t address() const { return *registers.get(kProgramCounter); }
};

class StackWalk {
 public:
  StackWalk(const StackSnapshot& snapshot, CodeMap& code, const Registers& sampled)
      : code_(code),
        stack_(*sampled.get(kStackPointer), snapshot.stack),
        is_at_limit_(snapshot.is_at_limit),
        frame_{sampled, stack_.start(), false, code.locate(*sampled.get(kProgramCounter))} {}

  StackEnd run(std::vector<uint64_t>& addresses) {
    static const FrameRules kNoRules;
    if (!frame_.location.is_code) return StackEnd::kBroken;
    for (;;) {
      CallFrames* file = frame_.location.call_frames;
      const FrameRules& rules =
          file ? file->rules_at(frame_.location.elf_address + frame_.is_at_return_address,
                                frame_.is_at_return_address)
               : kNoRules;
      // No call comes before the address to which a signal handler returns.
      if (rules.is_signal_frame) addresses.back() = frame_.address();
      if (rules.is_outermost || is_start_of_goroutine(rules)) return StackEnd::kWhole;
      if (addresses.size() == kMostFrames) return StackEnd::kCut;
      if (!step(rules)) return is_at_limit_ && is_beyond_copy_ ? StackEnd::kCut : StackEnd::kBroken;
      addresses.push_back(frame_.address() - frame_.is_at_return_address);
    }
  }

 private:
  bool is_start_of_goroutine(const FrameRules& rules) const {
    return rules.origin == FrameRules::kNone && frame_.is_at_return_address && frame_.location.call_frames &&
           frame_.location.call_frames->is_go() && frame_.registers.get(kFramePointer) == 0u;
  }

  bool step(const FrameRules& rules) {
    is_beyond_copy_ = false;
    if (rules.origin != FrameRules::kNone && follow_rules(rules)) return true;
    return rules.origin != FrameRules::kCallFrameInformation && follow_frame_pointer();
  }

  void note_missing(uint64_t address) { is_beyond_copy_ |= address + 8 - stack_.end() < kMostFrameBytes; }

  std::optional<uint64_t> read(uint64_t address) {
    std::optional<uint64_t> value = stack_.read(address);
    if (!value) note_missing(address);
    return value;
  }

  std::optional<uint64_t> evaluate(std::string_view expression, std::optional<uint64_t> cfa) {
    Evaluation result = evaluate_expression(expression, cfa, frame_.registers, stack_);
    if (result.missing_address) note_missing(*result.missing_address);
    return result.value;
  }

  std::optional<uint64_t> saved_register(uint8_t number, std::optional<uint64_t> address) {
    if (!address) return {};
    // Compilers leave a rule in force after the epilogue has popped its register.
    if (*address < stack_.start() && number != kProgramCounter) return frame_.registers.get(number);
    return read(*address);
  }

  std::optional<uint64_t> value_of(const Rule& rule, const FrameRules& rules, std::optional<uint64_t> cfa) {
    auto plus_operand = [&](std::optional<uint64_t> base) {
      return base ? std::optional(*base + rule.operand) : std::nullopt;
    };
    switch (rule.kind) {
      case Rule::kOffset:
        return saved_register(rule.target, plus_operand(cfa));
      case Rule::kValOffset:
        return plus_operand(cfa);
      case Rule::kRegister:
        return plus_operand(frame_.registers.get(rule.source));
      case Rule::kExpression:
        return saved_register(rule.target, evaluate(rules.expression_of(rule), cfa));
      case Rule::kValExpression:
        return evaluate(rules.expression_of(rule), cfa);
      default:
        return {};
    }
  }

  // With no stack pointer, arm64's frame record still places the frame: the frame pointer points at it, and
  // the rules say how far it is from the CFA.
  std::optional<uint64_t> cfa_from_frame_record(const FrameRules& rules) const {
    std::optional<uint64_t> record = frame_.registers.get(kFramePointer), frame_pointer_offset, link_offset;
    if (!record || rules.cfa.kind != Rule::kRegister || rules.cfa.source != kStackPointer) return {};
    for (const Rule& rule : rules.registers) {
      if (rule.kind == Rule::kOffset && rule.target == kFramePointer) frame_pointer_offset = rule.operand;
      if (rule.kind == Rule::kOffset && rule.target == kReturnAddress) link_offset = rule.operand;
    }
    if (!frame_pointer_offset || link_offset != *frame_pointer_offset + 8) return {};
    uint64_t cfa = *record - *frame_pointer_offset;
    if (cfa - rules.cfa.operand < frame_.stack_floor) return {};
    return cfa;
  }

  // OpenSSL's SHA-2 for AVX2 keeps the stack pointer of its entry just below the current one, which perf does
  // not copy. It keeps it again above its message schedule, where it is the first word that points at a
  // return address.
  std::optional<uint64_t> cfa_from_second_copy(const FrameRules& rules) {
    constexpr std::string_view kBelowStackPointer = "\x77\x78\x06\x23\x08";  // *(rsp - 8) + 8
    constexpr uint64_t kMostScheduleBytes = 2048, kMostAlignmentBytes = 4096;
    if (kIsArm64 || rules.cfa.kind != Rule::kValExpression ||
        rules.expression_of(rules.cfa) != kBelowStackPointer) {
      return {};
    }
    for (uint64_t offset = 0; offset < kMostScheduleBytes; offset += 8) {
      uint64_t slot = frame_.stack_floor + offset, entry = stack_.read(slot).value_or(0);
      if (entry - slot > kMostAlignmentBytes || entry % 16 != 8) continue;
      CodeLocation caller = code_.locate(stack_.read(entry).value_or(0));
      if (caller.is_code && caller.call_frames) return entry + 8;
    }
    return {};
  }

  bool follow_rules(const FrameRules& rules) {
    std::optional<uint64_t> cfa = value_of(rules.cfa, rules, {});
    if (!cfa) cfa = cfa_from_second_copy(rules);
    if (!cfa && !frame_.registers.get(kStackPointer)) cfa = cfa_from_frame_record(rules);
    bool is_inferred = rules.origin == FrameRules::kInstructions;
    if (!cfa && !is_inferred) return false;

    Registers caller = frame_.registers;
    // arm64's return address may still be in its register. x86-64's always has a rule.
    uint64_t kept = kIsArm64 && is_inferred ? uint64_t{1} << kFramePointer : kCalleeSaved;
    caller.keep_only(kept | uint64_t{rules.return_address != kProgramCounter} << rules.return_address);
    caller.set(kStackPointer, cfa);
    for (const Rule& rule : rules.registers) caller.set(rule.target, value_of(rule, rules, cfa));
    std::optional<uint64_t> address = caller.get(rules.return_address);
    uint64_t floor = caller.get(kStackPointer).value_or(frame_.stack_floor);
    if (!rules.is_signal_frame) {
      caller.set(rules.return_address, {});
    } else if (address && floor - frame_.stack_floor > kMostSignalFrameBytes && !stack_.read(floor)) {
      return is_beyond_copy_ = false;
    }
    return enter(caller, address, floor, !rules.is_signal_frame);
  }

  bool follow_frame_pointer() {
    std::optional<uint64_t> record = frame_.registers.get(kFramePointer);
    // Just after a prologue's `push %rbp`, the record is on top of the stack, and rbp is still the caller's.
    bool is_just_pushed = !kIsArm64 && !frame_.is_at_return_address && !frame_.location.call_frames &&
                          record && stack_.read(frame_.stack_floor) == record;
    return (is_just_pushed && follow_frame_record(frame_.stack_floor)) ||
           (record && follow_frame_record(*record));
  }

  // A frame record is the caller's frame pointer, and then the return address.
  bool follow_frame_record(uint64_t record) {
    if (record < frame_.stack_floor || record % 8 != 0) return false;
    Registers caller;
    caller.set(kFramePointer, read(record));
    if (!kIsArm64) caller.set(kStackPointer, record + 16);
    return enter(caller, read(record + 8), record + 16, true);
  }

  // Moves to the caller, unless it cannot be one.
  bool enter(Registers caller, std::optional<uint64_t> address, uint64_t stack_floor,
             bool is_return_address) {
    if (!address) return false;
    is_beyond_copy_ = false;
    // Only a function that has called nothing can have no frame.
    if (stack_floor < frame_.stack_floor ||
        (stack_floor == frame_.stack_floor && frame_.is_at_return_address)) {
      return false;
    }
    address = strip_signature(*address);
    CodeLocation location = code_.locate(*address - is_return_address);
    if (!location.is_code) return false;
    caller.set(kProgramCounter, address);
    frame_ = {caller, stack_floor, is_return_address, location};
    return true;
  }

  CodeMap& code_;
  const StackCopy stack_;
  const bool is_at_limit_;
  Frame frame_;
  // This step has needed a part of the stack that was not copied.
  bool is_beyond_copy_ = false;
};

}  // namespace

uint64_t sampled_register_mask() { return kSampledRegisters; }

uint64_t sampled_address(std::span<const uint64_t> registers) { return registers[kSampledProgramCounter]; }

StackEnd unwind(const StackSnapshot& snapshot, CodeMap& code, std::vector<uint64_t>& addresses) {
  addresses.assign(1, sampled_address(snapshot.registers));
  Registers sampled;
  for (unsigned index = 0; index < kRegisterCount; index++) {
    sampled.set(kIsArm64 ? index : kX86DwarfNumbers[index], snapshot.registers[index]);
  }
  return StackWalk(snapshot, code, sampled).run(addresses);
}

}  // namespace isometer
