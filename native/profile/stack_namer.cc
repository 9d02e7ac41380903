#include "profile/stack_namer.h"

#include <sys/stat.h>

#include "elf/open_beneath.h"
#include "os/clock.h"

namespace isometer {
namespace {

// lib/profile/model.ts has the same names.
constexpr std::string_view kBroken = "[broken stack]", kCut = "[cut stack]";
constexpr std::string_view kUnnamedKernel = "[kernel]", kUnnamedJit = "[unnamed JIT code]";

int root_of(const SampledProcess& process) { return process.root ? process.root->descriptor.get() : -1; }

// Memory that no file on a disk is behind. Some JITs map a memfd twice, to write through one and run the
// other.
bool is_jit_memory(const MappedFile& file) {
  for (std::string_view start :
       {"//anon", "[anon", "[heap]", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"}) {
    if (file.path.starts_with(start)) return true;
  }
  return file.path.empty();
}

// /tmp is everybody's, and maps outlive their processes. One that is older than the process, or another
// user's, would give wrong names.
std::shared_ptr<PerfMap> open_perf_map(const SampledProcess& process) {
  // File times come from the coarse clock.
  constexpr int64_t kSlackNs = 50 * kNanosPerMilli;
  std::string path = "tmp/perf-" + std::to_string(process.inner_pid) + ".map";
  UniqueFd file = open_beneath(root_of(process), path);
  struct stat status;
  if (!file || fstat(file.get(), &status) < 0) return nullptr;
  bool is_strangers = status.st_uid != 0 && process.uid && status.st_uid != *process.uid;
  bool is_stale = to_nanos(status.st_mtim) + kSlackNs < process.start_ns + now_ns(CLOCK_REALTIME) - now_ns();
  return is_strangers || is_stale ? nullptr : std::make_shared<PerfMap>(std::move(file));
}

}  // namespace

StackNamer::Place StackNamer::place_of(uint64_t address) {
  const AddressSpace::Mapping* mapping = process_->mappings.find(address);
  if (!mapping) return {};
  Binary* binary = binaries_.find(*mapping->file, process_->pid, root_of(*process_));
  std::optional<uint64_t> elf_address =
      binary ? binary->file().address_of(address + mapping->to_offset) : std::nullopt;
  return {mapping->file.get(), elf_address ? binary : nullptr, elf_address.value_or(0)};
}

CodeLocation StackNamer::locate(uint64_t address) {
  auto [file, binary, elf_address] = place_of(address);
  return {file != nullptr, binary ? &binary->call_frames() : nullptr, elf_address};
}

void StackNamer::add(FrameKind kind, std::string_view name, std::string_view file) {
  if (count_ == frames_.size()) frames_.emplace_back();
  NamedFrame& frame = frames_[count_++];
  frame.kind = kind;
  frame.name = name;
  frame.file = file;
}

// Returns whether the thread is in an exit or an exec.
bool StackNamer::add_kernel_frames(const SampleRecord& sample) {
  bool has_left_program = false;
  for (uint64_t address : sample.kernel_addresses) {
    if (!kernel_) kernel_.emplace(KernelSymbols::read());
    std::string_view name = kernel_->has_addresses() ? kernel_->name_at(address) : "";
    has_left_program |= name == "do_exit" || name == "load_elf_binary";
    if (name.empty() && count_ > 0 && frames_[count_ - 1].name == kUnnamedKernel) continue;
    add(FrameKind::kKernel, name.empty() ? kUnnamedKernel : name);
  }
  return has_left_program;
}

void StackNamer::add_jit_frame(uint64_t address) {
  SampledProcess& process = *process_;
  if (std::exchange(process.perf_map_batch, batch_) != batch_) {
    if (auto own = process.has_own_perf_map ? nullptr : open_perf_map(process)) {
      process.perf_map = std::move(own);
      process.has_own_perf_map = true;
    }
    if (process.perf_map) process.perf_map->refresh();
  }
  std::string_view name = process.perf_map ? process.perf_map->name_at(address) : "";
  bool has_other_root = process.root && !process.root->is_ours;
  add(FrameKind::kJit, name.empty() ? kUnnamedJit : name,
      has_other_root ? "/proc/" + std::to_string(process.pid) + "/root" : "");
}

void StackNamer::add_user_frame(uint64_t address) {
  auto [file, binary, elf_address] = place_of(address);
  if (binary) return add(FrameKind::kNative, binary->name_at(elf_address), file->path);
  if (!file) return add(FrameKind::kNative, "[unknown]");
  if (is_jit_memory(*file)) return add_jit_frame(address);
  add(FrameKind::kNative, file->path.starts_with('[') ? file->path : '[' + file_name_of(file->path) + ']',
      file->path);
}

std::span<const NamedFrame> StackNamer::name(const SampleRecord& sample, SampledProcess& process) {
  process_ = &process;
  count_ = 0;
  bool has_left_program = add_kernel_frames(sample);
  bool has_user_stack = !sample.user_registers.empty();
  // A kernel thread has no stack in user space. Nor has a process that has given up its memory in an exit or
  // an exec, though it still has the old registers.
  if (count_ > 0 && has_user_stack && sample.stack.empty()) has_user_stack = !has_left_program;
  StackEnd end = count_ > 0 ? StackEnd::kWhole : StackEnd::kBroken;
  if (has_user_stack) {
    addresses_.assign(1, sampled_address(sample.user_registers));
    end = sample.is_32_bit
              ? StackEnd::kBroken
              : unwind({sample.user_registers, sample.stack, sample.is_stack_at_limit}, *this, addresses_);
    for (uint64_t address : addresses_) add_user_frame(address);
  }
  if (end != StackEnd::kWhole) add(FrameKind::kMark, end == StackEnd::kCut ? kCut : kBroken);
  return std::span(frames_).first(count_);
}

}  // namespace isometer
