#include <unistd.h>

#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/values.h"
#include "os/clock.h"
#include "proc/process_table.h"

namespace isometer {
namespace {

// In the order of `unpack` in lib/native/process-table.ts.
void append(std::vector<double>& numbers, const ProcessRecord& record, int64_t suspended_ns) {
  static const double ticks_per_second = sysconf(_SC_CLK_TCK);
  static const double page_bytes = sysconf(_SC_PAGESIZE);
  auto number = [](int64_t value) { return static_cast<double>(value); };
  auto seconds = [&](int64_t nanos) { return number(nanos) / kNanosPerSecond; };
  const ProcessSample& sample = record.sample;
  const ProcessStat& stat = sample.stat;
  double start_seconds = number(stat.start_ticks) / ticks_per_second;
  // A start before the boot time of our time namespace is negative, and /proc wraps it at 2^64 ns.
  if (start_seconds > seconds(INT64_MAX)) start_seconds -= 2 * seconds(INT64_MAX);
  numbers.insert(numbers.end(),
                 {number(record.pid), number(record.error), number(stat.parent), seconds(record.read_ns),
                  start_seconds, seconds(record.read_ns + suspended_ns) - start_seconds,
                  seconds(sample.clock_ns), number(record.rss_pages) * page_bytes});
}

Completion complete_with(const std::vector<ProcessRecord>& records) {
  int64_t suspended_ns = now_ns(CLOCK_BOOTTIME) - now_ns();
  std::vector<double> numbers;
  for (const ProcessRecord& record : records) append(numbers, record, suspended_ns);
  return [numbers = std::move(numbers)](Napi::Env env) { return to_js_numbers(env, numbers); };
}

Napi::Value read_processes(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [pids = vector_from(info[0], int_from)] {
    std::vector<ProcessRecord> records;
    for (pid_t pid : pids) records.push_back(read_process(pid));
    return complete_with(records);
  });
}

}  // namespace

void export_process_table(Napi::Object exports) { export_function(exports, "readProcesses", read_processes); }

}  // namespace isometer
