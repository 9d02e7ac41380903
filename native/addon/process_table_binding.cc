#include <unistd.h>

#include <cmath>
#include <memory>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/one_reader.h"
#include "addon/values.h"
#include "os/clock.h"
#include "os/system_error.h"
#include "proc/process_table.h"

namespace isometer {
namespace {

// A read in progress shares the table.
using Handle = std::shared_ptr<OneReader<ProcessTable>>;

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
  numbers.insert(
      numbers.end(),
      {number(record.pid), number(record.error), number(stat.parent), seconds(record.read_ns), start_seconds,
       seconds(record.read_ns + suspended_ns) - start_seconds, seconds(sample.clock_ns),
       number(stat.reaped_user_ticks + stat.reaped_system_ticks) / ticks_per_second,
       number(record.rss_pages) * page_bytes, number(record.shares_memory), number(stat.live_threads()),
       sample.io_error ? NAN : number(sample.io.read_bytes),
       sample.io_error ? NAN : number(sample.io.write_bytes)});
}

Completion complete_with(const std::vector<ProcessRecord>& records) {
  int64_t suspended_ns = now_ns(CLOCK_BOOTTIME) - now_ns();
  std::vector<double> numbers;
  std::string names;
  for (const ProcessRecord& record : records) {
    append(numbers, record, suspended_ns);
    names.append(record.sample.stat.name.data()).push_back('\0');
  }
  return [numbers = std::move(numbers), names = std::move(names)](Napi::Env env) {
    auto array = Napi::Float64Array::New(env, numbers.size());
    std::copy(numbers.begin(), numbers.end(), array.Data());
    Napi::Object table = Napi::Object::New(env);
    table.Set("numbers", array);
    table.Set("names", names);
    return table;
  };
}

Napi::Value read_processes(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [pids = vector_from(info[0], int_from)] {
    std::vector<ProcessRecord> records;
    for (pid_t pid : pids) records.push_back(read_process(pid));
    return complete_with(records);
  });
}

Napi::Value open_process_table(const Napi::CallbackInfo& info) {
  return make_handle<Handle>(info.Env(), std::make_shared<OneReader<ProcessTable>>());
}

Napi::Value read_process_table(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [table = handle_from<Handle>(info[0])] {
    std::vector<ProcessRecord> records;
    if (int error = table->read(records)) throw SystemError(error, "scandir", "/proc");
    return complete_with(records);
  });
}

}  // namespace

void export_process_table(Napi::Object exports) {
  export_function(exports, "readProcesses", read_processes);
  export_function(exports, "openProcessTable", open_process_table);
  export_function(exports, "readProcessTable", read_process_table);
}

}  // namespace isometer
