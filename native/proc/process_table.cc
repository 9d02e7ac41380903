#include "proc/process_table.h"

#include "os/clock.h"

namespace isometer {
namespace {

// A zombie and a kernel thread have none, which is no error.
int read_rss(Process& process, int64_t& pages) {
  ProcessMemory memory;
  int error = process.read_memory(memory);
  pages = memory.resident_pages;
  return error == ESRCH ? 0 : error;
}

}  // namespace

ProcessRecord read_process(pid_t pid) {
  Process process(pid);
  std::optional<int64_t> clock_ns = process.cpu_clock_ns();
  ProcessRecord record{.pid = pid, .error = ESRCH, .read_ns = now_ns(), .sample = {}};
  if (clock_ns) record.error = take_sample(process, *clock_ns, IoScope::kNone, record.sample);
  if (!record.error) record.error = read_rss(process, record.rss_pages);
  return record;
}

}  // namespace isometer
