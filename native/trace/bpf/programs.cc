#include "trace/bpf/programs.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "trace/bpf/calls.h"

namespace isometer::bpf {
namespace {

#include "trace/bpf/compiled.inc"

struct Tracepoint {
  const char* name;
  std::span<const uint64_t> code;
  bool is_optional = false;
};

// In the order of attaching: a process that is born once the last is attached is seen to its end.
// The kernel waits for an RCU grace period, which is tens of milliseconds, before it attaches a program soon
// after another was detached.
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

}  // namespace

Programs::Programs(const ProcessFeedOptions& options, Capacity capacity)
    : ring_bytes_(capacity.ring_bytes ? capacity.ring_bytes : usual_ring_bytes()),
      maps_{create_shared_value("isometer_shared", sizeof(Shared))},
      shared_(sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, maps_[kSharedMap].get()) {
  shared().follows_host = options.follows_host;
  shared().reads_arguments = options.reads_arguments;
  shared().wakeup_bytes = ring_bytes_ / 4;

  maps_[kProcessMap] = create_hash_map("isometer_procs", sizeof(Key), sizeof(Process), capacity.processes);
  maps_[kThreadMap] =
      create_hash_map("isometer_tasks", sizeof(uint64_t), sizeof(ExitedThread), kMostExitedThreads);
  maps_[kRingMap] = create_ring("isometer_ring", ring_bytes_);
  maps_[kScratchMap] = create_per_cpu_array("isometer_work", kScratchBytes, kScratchUserCount);
  follow_ = loader_.load("isometer_follow", kFollowCode, maps_);
  run_program(follow_.get(), 0);
  for (const Tracepoint& tracepoint : kTracepoints) {
    UniqueFd program = loader_.load("isometer_event", tracepoint.code, maps_);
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

size_t Programs::read(size_t slot_count) {
  // If it cannot be loaded, it is not tried again, and every run fails for want of a descriptor.
  if (!std::exchange(has_tried_read_, true)) read_ = loader_.load("isometer_read", kReadCode, maps_);
  return run_program(read_.get(), slot_count);
}

void Programs::forget(const Key& key) { delete_entry(maps_[kProcessMap].get(), &key); }

std::vector<Identity> Programs::list_followed() const {
  std::vector<uint64_t> words = read_values(maps_[kProcessMap].get(), sizeof(Key), sizeof(Process));
  std::vector<Identity> identities;
  for (size_t at = 0; at < words.size(); at += sizeof(Process) / sizeof words[0])
    std::memcpy(&identities.emplace_back(), &words[at], sizeof(Identity));
  return identities;
}

uint64_t Programs::count_dropped() const { return __atomic_load_n(&shared().lost, __ATOMIC_RELAXED); }

uint64_t Programs::count_skipped() const {
  uint64_t skipped = 0;
  for (const Hook& hook : hooks_) skipped += count_skipped_runs(hook.program.get());
  return skipped;
}

}  // namespace isometer::bpf
