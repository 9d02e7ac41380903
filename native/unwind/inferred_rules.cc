#include "unwind/inferred_rules.h"

#include <unordered_set>

#include "unwind/eh_frame.h"
#include "unwind/instructions.h"

namespace isometer {
namespace {

constexpr size_t kMostInstructions = 1024;
constexpr size_t kWindowBytes = 1024;

// One way through the code. Offsets are from the stack pointer at its start.
struct Path {
  uint64_t address;
  int64_t stack_offset = 0;
  std::array<std::optional<int64_t>, kIsArm64 ? 0 : kRegisterCount> loaded_from = {};
};

// For a path that has come to where the return address is next to be used, `extra_bytes` up the stack.
std::optional<FrameRules> rules_at_end(const Path& path, int64_t extra_bytes = 0) {
  int64_t offset = path.stack_offset + extra_bytes;
  if (offset < 0) return {};
  uint64_t cfa_offset = kIsArm64 ? offset : offset + 8;
  FrameRules rules;
  rules.origin = FrameRules::kInstructions;
  rules.cfa = {.kind = Rule::kRegister, .source = kStackPointer, .operand = cfa_offset};
  auto saved_at = [&](uint8_t number, int64_t slot) {
    rules.registers.push_back({.kind = Rule::kOffset, .target = number, .operand = slot - cfa_offset});
  };
  if (!kIsArm64) saved_at(kReturnAddress, offset);
  uint8_t number = 0;
  for (std::optional<int64_t> slot : path.loaded_from) {
    // What lies below the stack pointer has yet to be saved, so it is still in its register.
    if (slot && *slot >= 0 && (kCalleeSaved >> number & 1)) saved_at(number, *slot);
    number++;
  }
  return rules;
}

std::optional<FrameRules> rules_in_prologue(const Path& path, const Instruction& instruction) {
  // The frame pointer is about to point at its own saved value, which lies below the return address.
  if (!kIsArm64) return rules_at_end(path, 8);
  // The store that saves the link register usually makes the whole frame too.
  if (instruction.is_push && path.stack_offset == 0) return rules_at_end(path);
  // The link register still holds the return address, but how far the stack pointer has moved is not known.
  FrameRules rules;
  rules.origin = FrameRules::kInstructions;
  return rules;
}

class PathSearch {
 public:
  PathSearch(const ElfFile& file, bool is_return_address)
      : file_(file), is_return_address_(is_return_address) {}

  std::optional<FrameRules> run(uint64_t address) {
    pending_.push_back({address});
    while (!pending_.empty() && !is_decided_) {
      Path path = pending_.back();
      pending_.pop_back();
      while (visited_.size() < kMostInstructions && visited_.insert(path.address).second && step(path)) {
      }
    }
    // An indirect jump is the weakest sign. Code that calls with no prologue first already has a frame.
    return is_decided_ || !has_call_ ? rules_ : std::nullopt;
  }

 private:
  Instruction decode(uint64_t address) {
    uint64_t offset = address - window_address_;
    if (offset > window_.size() || window_.size() - offset < kMostInstructionBytes) {
      window_ = read_at_address(file_, address, kWindowBytes);
      window_address_ = address;
    }
    std::string_view code = std::string_view(window_).substr(address - window_address_);
    return kIsArm64 ? decode_arm64(code) : decode_x86_64(code);
  }

  // A path that has moved its return address, as V8 does for a tail call, gives no rules and decides nothing.
  bool decide(std::optional<FrameRules> rules) {
    is_decided_ = rules.has_value();
    if (rules) rules_ = std::move(rules);
    return false;
  }

  // Whether the path goes on.
  bool step(Path& path) {
    Instruction instruction = decode(path.address);
    switch (instruction.kind) {
      case Instruction::kPlain:
        if (instruction.load && instruction.load->target < path.loaded_from.size()) {
          path.loaded_from[instruction.load->target] = path.stack_offset + instruction.load->offset;
        }
        path.stack_offset += instruction.stack_change;
        path.address += instruction.length;
        // After a push over what the stack holds now, the copy no longer shows what the path would read.
        return !instruction.is_push || path.stack_offset < 0;
      case Instruction::kBranch:
        pending_.emplace_back(path).address += instruction.distance;
        path.address += instruction.length;
        return true;
      case Instruction::kJump:
        path.address += instruction.distance;
        return true;
      case Instruction::kIndirectJump:
        if (!is_return_address_ && !rules_) rules_ = rules_at_end(path);
        return false;
      case Instruction::kCall:
        // It may never return, or may take its arguments off the stack, as V8's code does.
        has_call_ = true;
        return false;
      case Instruction::kReturn:
        return decide(rules_at_end(path));
      case Instruction::kBuildsFrame:
        // After a call that never returns, this would be the prologue of the next function.
        return !is_return_address_ && decide(rules_in_prologue(path, instruction));
      case Instruction::kLeavesFrame:
        rules_.reset();
        is_decided_ = true;
        return false;
      default:
        return false;
    }
  }

  const ElfFile& file_;
  const bool is_return_address_;
  std::string window_;
  uint64_t window_address_ = 0;
  std::vector<Path> pending_;
  std::unordered_set<uint64_t> visited_;
  std::optional<FrameRules> rules_;
  bool is_decided_ = false;
  bool has_call_ = false;
};

}  // namespace

std::optional<FrameRules> infer_rules(const ElfFile& file, uint64_t address, bool is_return_address) {
  // The head of arm64's PLT pushes two registers, and leaves them for the dynamic loader.
  constexpr std::string_view kPltPush("\xf0\x7b\xbf\xa9", 4);  // stp x16, x30, [sp, #-16]!
  if (kIsArm64 && read_at_address(file, address - 16, 16).find(kPltPush) != std::string::npos) {
    return rules_at_end({address}, 16);
  }
  return PathSearch(file, is_return_address).run(address);
}

std::optional<FrameRules> arm64_sigreturn_rules(const ElfFile& file, uint64_t address) {
  constexpr std::string_view kCode("\x68\x11\x80\xd2\x01\x00\x00\xd4", 8);  // mov x8, #139; svc #0
  // struct rt_sigframe has a siginfo, the head of a ucontext and a fault address. Then come x0 to x30, sp and
  // pc.
  constexpr uint64_t kRegistersOffset = 128 + 176 + 8;
  std::string code = read_at_address(file, address - 4, 12);
  if (code.find(kCode) == std::string::npos) return {};
  FrameRules rules;
  rules.origin = FrameRules::kCallFrameInformation;
  rules.is_signal_frame = true;
  rules.return_address = kProgramCounter;
  rules.cfa = {.kind = Rule::kRegister, .source = kStackPointer, .operand = kRegistersOffset};
  for (uint8_t number = 0; number < kRegisterCount; number++) {
    rules.registers.push_back({.kind = Rule::kOffset, .target = number, .operand = 8u * number});
  }
  return rules;
}

}  // namespace isometer
