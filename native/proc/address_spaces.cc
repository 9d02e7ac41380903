#include "proc/address_spaces.h"

#include <sys/syscall.h>

#include <algorithm>

#include "os/seccomp.h"

namespace isometer {
namespace {

constexpr int kCompareMemory = 1;  // KCMP_VM

// Asks the kernel. There is no answer without the right to trace both processes, under Docker's default
// seccomp profile, or on a kernel built without CONFIG_KCMP.
std::optional<bool> ask_kcmp(Process& first, Process& second) {
  long order = guarded_syscall(SYS_kcmp, first.thread_with_memory(), second.thread_with_memory(),
                               kCompareMemory, 0L, 0L);
  if (order < 0) return errno == ESRCH ? std::optional(false) : std::nullopt;
  // It also calls two processes equal that have no memory, such as zombies and kernel threads.
  ProcessMemory memory;
  return order == 0 && first.read_memory(memory) == 0;
}

// One address space gives the same sizes through every process. A forked child differs from its parent at
// once, since fork does not copy the page tables of mapped files. `first` is read before and after `second`,
// because a running thread may be changing the sizes.
bool have_same_sizes(Process& first, Process& second) {
  ProcessMemory before, other, after;
  if (first.read_memory(before) || second.read_memory(other) || first.read_memory(after)) return false;
  auto is_between = [&](int64_t ProcessMemory::*size) {
    return other.*size >= std::min(before.*size, after.*size) &&
           other.*size <= std::max(before.*size, after.*size);
  };
  return is_between(&ProcessMemory::virtual_pages) && is_between(&ProcessMemory::resident_pages) &&
         is_between(&ProcessMemory::file_pages);
}

bool have_same_address_space(Process& first, Process& second) {
  std::optional<bool> answer = ask_kcmp(first, second);
  return answer ? *answer : have_same_sizes(first, second);
}

}  // namespace

uint64_t AddressSpaces::list(pid_t pid, uint64_t group) {
  auto known = std::ranges::find(sharers_, pid, &Sharer::pid);
  Sharer& sharer = known == sharers_.end() ? sharers_.emplace_back(Sharer{pid, group}) : *known;
  sharer.is_alone = false;
  return sharer.group;
}

void AddressSpaces::add(Process& process, const ProcessStat& stat) {
  if (stat.is_kernel_thread || stat.has_called_exec) return;
  Process* other = find_(stat.parent);
  Process* sibling = find_(std::exchange(last_clone_, process.pid()));
  if (!other || !have_same_address_space(*other, process)) {
    // Clones go on sharing after their parent has left. Only the kernel can tell them from forked workers,
    // whose sizes are often equal.
    if (!sibling || sibling == other || !ask_kcmp(*sibling, process).value_or(false)) return;
    other = sibling;
  }
  // An entry with its pid is that of an earlier process.
  std::erase_if(sharers_, [&](const Sharer& sharer) { return sharer.pid == process.pid(); });
  list(process.pid(), list(other->pid(), ++last_group_));
}

const std::vector<AddressSpaces::Sharer>& AddressSpaces::update() {
  std::erase_if(sharers_, [&](const Sharer& sharer) { return sharer.is_alone || !find_(sharer.pid); });
  // The first process of each address space.
  std::vector<Sharer*> owners;
  for (Sharer& sharer : sharers_) {
    auto owner = std::ranges::find_if(owners, [&](Sharer* first) {
      return first->group == sharer.group && have_same_address_space(*find_(first->pid), *find_(sharer.pid));
    });
    sharer.is_duplicate = owner != owners.end();
    sharer.is_alone = !sharer.is_duplicate;
    if (sharer.is_duplicate) {
      (*owner)->is_alone = false;
    } else {
      owners.push_back(&sharer);
    }
  }
  return sharers_;
}

}  // namespace isometer
