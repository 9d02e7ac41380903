#include "trace/perf/exit_statuses.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <limits>

#include "os/clock.h"
#include "os/descriptor_limit.h"
#include "os/seccomp.h"
#include "trace/perf/task_files.h"

namespace isometer {
namespace {

// These are in the headers of recent kernels only. The call has this number on every architecture but Alpha
// and MIPS.
constexpr long kPidfdOpen = 434;
constexpr uint64_t kPidfdInfoExit = 1 << 3;

struct PidfdInfo {
  uint64_t mask;
  uint64_t cgroup_id;
  uint32_t pids_and_users[11];
  int32_t exit_code;
};

constexpr unsigned long kPidfdGetInfo = _IOWR(0xFF, 11, PidfdInfo);

bool has_pidfd_info() {
  UniqueFd self(guarded_syscall(kPidfdOpen, getpid(), 0));
  PidfdInfo info{};
  return self && ioctl(self.get(), kPidfdGetInfo, &info) == 0;
}

}  // namespace

ExitStatuses::ExitStatuses()
    : most_descriptors_(has_pidfd_info() ? std::min<rlim_t>(4096, descriptor_limit() / 8) : 0) {}

void ExitStatuses::watch(Key process) {
  std::lock_guard lock(mutex_);
  if (descriptors_ >= most_descriptors_ || entries_.contains(process)) return;
  UniqueFd pidfd(syscall(kPidfdOpen, process.first, 0));
  if (!pidfd) return;
  entries_[process] = {std::move(pidfd), now_ns()};
  descriptors_++;
}

// The kernel has the status only once the process has been reaped.
void ExitStatuses::ask(Entry& entry) {
  PidfdInfo info{};
  info.mask = kPidfdInfoExit;
  if (!entry.pidfd || ioctl(entry.pidfd.get(), kPidfdGetInfo, &info) < 0 || !(info.mask & kPidfdInfoExit))
    return;
  entry.status = info.exit_code;
  entry.pidfd.reset();
  descriptors_--;
}

void ExitStatuses::expect_end(pid_t pid) {
  constexpr size_t kBatch = 16;
  std::lock_guard lock(mutex_);
  auto after = entries_.upper_bound({pid, std::numeric_limits<int64_t>::max()});
  if (after == entries_.begin() || std::prev(after)->first.first != pid) return;
  ending_.push_back(std::prev(after)->first);
  if (ending_.size() < 2 * kBatch) return;
  // The newest may not have been reaped yet. An older one that has not is left to `take`.
  for (size_t index = 0; index < kBatch; index++) {
    if (auto found = entries_.find(ending_[index]); found != entries_.end()) ask(found->second);
  }
  ending_.erase(ending_.begin(), ending_.begin() + kBatch);
}

int64_t ExitStatuses::take(Key process, int64_t exit_ns) {
  auto ask_pidfd = [&] {
    std::lock_guard lock(mutex_);
    auto found = entries_.find(process);
    // A descriptor that was opened after the exit may be for another process with the same pid.
    if (found == entries_.end() || found->second.opened_ns > exit_ns) return kUnknown;
    ask(found->second);
    return found->second.status;
  };
  int64_t status = ask_pidfd();
  if (status == kUnknown) status = read_zombie_status(process.first, exit_ns);
  // It may have been reaped between those two.
  if (status == kUnknown) status = ask_pidfd();
  std::lock_guard lock(mutex_);
  if (auto entry = entries_.extract(process); entry && entry.mapped().pidfd) descriptors_--;
  return status;
}

void ExitStatuses::forget_unless(const std::function<bool(Key)>& is_wanted) {
  std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) {
    if (is_wanted(entry.first)) return false;
    if (entry.second.pidfd) descriptors_--;
    return true;
  });
}

void ExitStatuses::close() {
  std::lock_guard lock(mutex_);
  entries_.clear();
  descriptors_ = most_descriptors_ = 0;
}

}  // namespace isometer
