#include "unwind/call_frames.h"

#include <algorithm>

#include "unwind/cfi_program.h"
#include "unwind/inferred_rules.h"

namespace isometer {
namespace {

// About 8,000 addresses. A full cache starts again, and refills with what is in use now.
constexpr size_t kMostCachedBytes = 2 << 20;
constexpr size_t kCacheNodeBytes = 48;
// The dynamic loader's _start makes its last call within this many bytes.
constexpr uint64_t kEntryPointBytes = 64;

// Such as nop and bti, which change nothing that unwinding needs.
bool is_arm64_hint(std::string_view code) {
  return (Cursor(code).fixed<uint32_t>() & 0xfffff01f) == 0xd503201f;
}

// On arm64, the CFA of glibc's _dl_runtime_resolve leaves out the 16 bytes that the PLT pushed. It is known
// by its return address, which is saved above the CFA.
void correct_lazy_binding(FrameRules& rules) {
  auto is_above_cfa = [](const Rule& rule) {
    return rule.target == kReturnAddress && rule.kind == Rule::kOffset && rule.operand == 8;
  };
  if (std::none_of(rules.registers.begin(), rules.registers.end(), is_above_cfa)) return;
  rules.registers.push_back({.kind = Rule::kValOffset, .target = kStackPointer, .operand = 16});
}

}  // namespace

CallFrames::CallFrames(std::shared_ptr<const ElfFile> file)
    : file_(std::move(file)), is_go_(file_->find_section(".go.buildinfo")) {}

CallFrames::~CallFrames() = default;

std::optional<Fde> CallFrames::find_fde(uint64_t address) {
  if (!eh_frame_) eh_frame_.emplace(*file_);
  return eh_frame_->find(address);
}

std::optional<uint64_t> CallFrames::function_start(uint64_t address) {
  std::optional<Fde> fde = find_fde(address);
  if (!fde) return {};
  return fde->start;
}

const FrameRules& CallFrames::rules_at(uint64_t address, bool is_return_address) {
  auto& cache = cache_[is_return_address];
  if (auto found = cache.find(address); found != cache.end()) return found->second;
  if (cached_bytes_ > kMostCachedBytes) {
    for (auto& full : cache_) full.clear();
    cached_bytes_ = 0;
  }
  const FrameRules& rules = cache[address] = find_rules(address, is_return_address);
  cached_bytes_ += kCacheNodeBytes + sizeof rules + rules.registers.capacity() * sizeof(Rule) +
                   rules.expressions.capacity();
  return rules;
}

FrameRules CallFrames::find_rules(uint64_t address, bool is_return_address) {
  std::optional<FrameRules> rules;
  if (kIsArm64 && (rules = arm64_sigreturn_rules(*file_, address))) return *rules;
  // A call may be the last instruction of its function.
  uint64_t inside = address - is_return_address;
  std::optional<Fde> fde = find_fde(inside);
  // glibc gives the rules of its arm64 assembly, such as _start, only after the landing pad.
  if (kIsArm64 && fde && inside == fde->start && is_arm64_hint(read_at_address(*file_, inside, 4)))
    inside += 4;
  if (fde && (rules = run_cfi_program(*fde, inside))) {
    if (kIsArm64) correct_lazy_binding(*rules);
    return std::move(*rules);
  }
  if ((rules = infer_rules(*file_, address, is_return_address))) return std::move(*rules);
  FrameRules none;
  none.is_outermost = !fde && is_in_entry_point(inside);
  return none;
}

// On x86-64, glibc's dynamic loader has no CFI for its _start, below which libraries are loaded and set up.
bool CallFrames::is_in_entry_point(uint64_t address) {
  uint64_t entry = file_->header().e_entry;
  return entry != 0 && address - entry < kEntryPointBytes && !find_fde(entry);
}

}  // namespace isometer
