#include "launcher/affinity.h"

#include <sched.h>
#include <sys/syscall.h>

#include <bit>

#include "os/seccomp.h"

namespace isometer {
namespace {

CpuMask own_mask() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data()));
  return mask;
}

}  // namespace

bool set_affinity(pid_t thread, const CpuMask& mask) {
  // A filter such as systemd's ~@resources may kill for this.
  return guarded_syscall(SYS_sched_setaffinity, thread, sizeof mask, mask.data()) == 0;
}

bool allow_every_cpu(pid_t thread) {
  CpuMask every;
  every.fill(~0UL);
  return set_affinity(thread, every);
}

std::optional<CpuMask> pinned_cpus() {
  CpuMask inherited = own_mask();
  long count = 0;
  for (unsigned long word : inherited) count += std::popcount(word);
  if (count >= sysconf(_SC_NPROCESSORS_ONLN)) return std::nullopt;
  if (!allow_every_cpu(0) || own_mask() == inherited) return std::nullopt;
  set_affinity(0, inherited);
  return inherited;
}

}  // namespace isometer
