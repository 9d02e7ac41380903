#include "trace/bpf/programs.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "os/files.h"
#include "trace/bpf/calls.h"
#include "trace/bpf/field_offsets.h"

namespace isometer::bpf {
namespace {

#include "trace/bpf/compiled.inc"

static_assert(std::endian::native == std::endian::little,
              "The programs are compiled for little-endian machines");

struct Tracepoint {
  const char* name;
  std::span<const uint64_t> code;
  bool is_optional = false;
};

// In the order of attaching: a process that is born once the last is attached is seen to its end.
constexpr Tracepoint kTracepoints[] = {
    {"sched_process_free", kSchedProcessFreeCode},       {"sched_process_exit", kSchedProcessExitCode},
    {"sched_process_exec", kSchedProcessExecCode},       {"task_rename", kTaskRenameCode},
    {"sched_prepare_exec", kSchedPrepareExecCode, true}, {"sched_process_fork", kSchedProcessForkCode},
};

// Threads that have done I/O, and have exited but not been freed.
constexpr uint32_t kMostExitedThreads = 16384;

// A megabyte holds the records of about 1,400 short processes.
uint32_t usual_ring_bytes() {
  auto megabytes = static_cast<uint32_t>(std::clamp(sysconf(_SC_NPROCESSORS_ONLN) / 8, 1L, 8L));
  return std::bit_ceil(megabytes) << 20;
}

struct Instruction {
  uint8_t opcode;
  uint8_t destination : 4, source : 4;
  int16_t offset;
  int32_t immediate;
};

// The instruction that loads 64 bits. Its source says what they stand for.
constexpr uint8_t kLoadConstant = 0x18;
enum ConstantKind : uint8_t { kMapDescriptor = 1, kMapValue = 2, kFunction = 4 };

// Fills in the placeholders of programs, and loads them.
class Loader {
 public:
  explicit Loader(const std::array<UniqueFd, kMapCount>& maps) : maps_(maps) {}

  UniqueFd load(const char* name, std::span<const uint64_t> compiled) const {
    std::vector<uint64_t> code(compiled.begin(), compiled.end());
    std::vector<uint32_t> functions = {0};
    for (size_t index = 0; index < code.size(); index++) {
      Instruction instruction;
      std::memcpy(&instruction, &code[index], sizeof instruction);
      if (instruction.opcode == kLoadConstant && instruction.source == kFunction)
        functions.push_back(index + 1 + instruction.immediate);
      instruction = filled(instruction);
      std::memcpy(&code[index], &instruction, sizeof instruction);
    }
    std::ranges::sort(functions);
    functions.erase(std::unique(functions.begin(), functions.end()), functions.end());
    try {
      return load_program(name, code, functions, function_types_.get());
    } catch (const SystemError& error) {
      // Lockdown hides the helper that reads kernel memory, and the verifier then calls the program invalid.
      if (error.number == EINVAL && is_locked_down()) throw SystemError(EACCES, kLockdownPath);
      throw;
    }
  }

 private:
  static constexpr const char* kLockdownPath = "/sys/kernel/security/lockdown";

  static bool is_locked_down() {
    return read_file(kLockdownPath).value_or("").find("[confidentiality]") != std::string::npos;
  }

  Instruction filled(Instruction instruction) const {
    int32_t index = instruction.immediate & 0xff, placeholder = instruction.immediate - index;
    if (placeholder == kFieldPlaceholder) {
      instruction.immediate = offsets_[index];
    } else if (placeholder == kMapPlaceholder || placeholder == kValuePlaceholder) {
      instruction.source = placeholder == kMapPlaceholder ? kMapDescriptor : kMapValue;
      instruction.immediate = maps_[index].get();
    }
    return instruction;
  }

  const std::array<UniqueFd, kMapCount>& maps_;
  FieldOffsets offsets_ = read_field_offsets();
  UniqueFd function_types_ = load_function_types();
};

}  // namespace

Programs::Programs(const ProcessFeedOptions& options, Capacity capacity)
    : ring_bytes_(capacity.ring_bytes ? capacity.ring_bytes : usual_ring_bytes()),
      maps_{create_shared_value("isometer_shared", sizeof(Shared))},
      shared_(sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, maps_[kSharedMap].get()) {
  shared().follows_host = options.follows_host;
  shared().reads_arguments = options.reads_arguments;
  shared().wakeup_bytes = ring_bytes_ / 4;

  Loader loader(maps_);
  maps_[kProcessMap] = create_hash_map("isometer_procs", sizeof(Key), sizeof(Process), capacity.processes);
  maps_[kThreadMap] =
      create_hash_map("isometer_tasks", sizeof(uint64_t), sizeof(ExitedThread), kMostExitedThreads);
  maps_[kRingMap] = create_ring("isometer_ring", ring_bytes_);
  follow_ = loader.load("isometer_follow", kFollowCode);
  run_program(follow_.get(), 0);
  read_ = loader.load("isometer_read", kReadCode);
  for (const Tracepoint& tracepoint : kTracepoints) {
    UniqueFd program = loader.load("isometer_event", tracepoint.code);
    try {
      UniqueFd link = attach_program(program.get(), tracepoint.name);
      hooks_.push_back({std::move(program), std::move(link)});
    } catch (const SystemError& error) {
      if (error.number != ENOENT || !tracepoint.is_optional) throw;
    }
  }
}

int Programs::follow(pid_t pid, Identity& identity) {
  if (pid <= 0) return ESRCH;
  int error = run_program(follow_.get(), pid);
  identity = shared().followed;
  // The kernel's word for a full map would be taken for "Argument list too long".
  return error == E2BIG ? ENOSPC : error;
}

size_t Programs::read(size_t slot_count) { return run_program(read_.get(), slot_count); }

void Programs::forget(const Key& key) { delete_entry(maps_[kProcessMap].get(), &key); }

std::vector<Identity> Programs::list_followed() const {
  std::vector<uint64_t> words = read_values(maps_[kProcessMap].get(), sizeof(Key), sizeof(Process));
  std::vector<Identity> identities;
  for (size_t at = 0; at < words.size(); at += sizeof(Process) / sizeof words[0])
    std::memcpy(&identities.emplace_back(), &words[at], sizeof(Identity));
  return identities;
}

uint64_t Programs::count_lost() const {
  uint64_t lost = __atomic_load_n(&shared().lost, __ATOMIC_RELAXED);
  for (const Hook& hook : hooks_) lost += count_skipped_runs(hook.program.get());
  return lost;
}

}  // namespace isometer::bpf
