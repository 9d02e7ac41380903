#include "proc/process_sample.h"

#include <unistd.h>

#include <cerrno>

#include "os/clock.h"

namespace isometer {
namespace {

const int64_t kNanosPerTick = kNanosPerSecond / sysconf(_SC_CLK_TCK);

int read_io(Process& process, IoScope scope, ProcessIo& io) {
  ProcessIo all;
  ProcessIo own;
  int error = process.read_io(all);
  if (!error && scope == IoScope::kReapedOnly) error = process.read_main_thread_io(own);
  if (!error) io = {all.read_bytes - own.read_bytes, all.write_bytes - own.write_bytes};
  return error;
}

}  // namespace

TreeCounts ProcessSample::own() const {
  return {{clock_ns, stat.user_ticks, stat.system_ticks, 0, 0, stat.minor_faults, stat.major_faults}};
}

TreeCounts ProcessSample::reaped() const {
  int64_t cpu_ns = (stat.reaped_user_ticks + stat.reaped_system_ticks) * kNanosPerTick;
  return {{cpu_ns, stat.reaped_user_ticks, stat.reaped_system_ticks, io.read_bytes, io.write_bytes,
           stat.reaped_minor_faults, stat.reaped_major_faults}};
}

TreeCounts ProcessSample::most_reaped() const {
  TreeCounts counts = reaped();
  if (stat.has_reaped) counts += {{2 * kNanosPerTick, 1, 1, 0, 0}};
  return counts;
}

int take_sample(Process& process, int64_t clock_ns, IoScope io_scope, ProcessSample& sample) {
  // A clock that went back belongs to a new process, even one started in the same tick as the old.
  if (clock_ns < sample.clock_ns) return ESRCH;
  ProcessSample next = sample;
  next.clock_ns = clock_ns;
  if (io_scope != IoScope::kNone) next.io_error = read_io(process, io_scope, next.io);
  // Last, because it proves that the rest came from this process.
  if (int error = process.read_stat(next.stat)) return error;
  sample = next;
  return 0;
}

}  // namespace isometer
