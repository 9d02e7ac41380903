#include <cmath>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/values.h"
#include "proc/process_watch.h"

namespace isometer {
namespace {

struct Handle {
  Handle(ProcessWatchOptions options, int64_t epoch)
      : watch(std::make_shared<ProcessWatch>(std::move(options))), epoch_ns(epoch) {}
  ~Handle() { watch->stop(); }

  std::shared_ptr<ProcessWatch> watch;
  int64_t epoch_ns;
};

double number(int64_t value) { return static_cast<double>(value); }
double known(int64_t value) { return value == kUnknown ? NAN : number(value); }
double seconds(int64_t nanos) { return number(nanos) / kNanosPerSecond; }

// The first is the lowest bit.
double bits(std::initializer_list<bool> flags) {
  int value = 0;
  for (auto flag = std::rbegin(flags); flag != std::rend(flags); ++flag) value = value << 1 | *flag;
  return value;
}

// The `PackedProcesses` of lib/native/process-watch.ts. lib/sampling/process-batch.ts reads the numbers and
// the flags in this order.
Napi::Value take_processes(const Napi::CallbackInfo& info) {
  Napi::Env env = info.Env();
  auto& [watch, epoch_ns] = handle_from<Handle>(info[0]);
  ProcessLogBatch batch = watch->take();
  auto time = [epoch = epoch_ns](int64_t nanos) { return nanos ? seconds(nanos - epoch) : NAN; };

  std::vector<double> rows;
  Napi::Array texts = Napi::Array::New(env, 3 * batch.rows.size());
  uint32_t text = 0;
  for (const auto& [id, row] : batch.rows) {
    const Identity& identity = row.identity;
    double flags =
        bits({identity.are_arguments_cut, row.has_exact_cpu, row.has_exact_peak, row.has_exact_io,
              row.is_kernel_thread, row.is_io_forbidden, row.has_left, identity.are_arguments_from_exec,
              identity.arguments != nullptr, identity.uid != kUnknown, row.end_ns != 0,
              row.end_ns != 0 && row.wait_status != kUnknown, row.cpu_ns != kUnknown,
              row.peak_rss_bytes != kUnknown, row.read_bytes != kUnknown});
    rows.insert(rows.end(), {number(id), number(row.parent_id), number(row.pid), number(row.parent_pid),
                             number(identity.uid), time(row.start_ns), time(row.end_ns),
                             number(row.wait_status), seconds(row.cpu_ns), number(row.peak_rss_bytes),
                             number(row.read_bytes), number(row.write_bytes), flags});
    texts.Set(text++, row.name.data());
    for (const std::string* optional : {row.identity.arguments.get(), row.user.get()}) {
      texts.Set(text++, optional ? Napi::String::New(env, *optional) : env.Undefined());
    }
  }

  std::vector<double> spans;
  for (const ProcessLogSpan& span : batch.spans) {
    auto io = [&](int64_t bytes) { return span.has_io ? number(bytes) : NAN; };
    spans.insert(spans.end(),
                 {number(span.id), time(span.from_ns), time(span.to_ns),
                  span.has_cpu ? seconds(span.own[kCpuNanos]) : NAN, io(span.own[kBytesRead]),
                  io(span.own[kBytesWritten]), seconds(span.unseen[kCpuNanos]), io(span.unseen[kBytesRead]),
                  io(span.unseen[kBytesWritten]), known(span.rss_bytes), number(span.threads),
                  number(span.shares_memory), number(span.parent_id), number(span.is_gone)});
  }

  Napi::Object result = Napi::Object::New(env);
  result.Set("timeSeconds", time(batch.time_ns));
  result.Set("rows", to_js_numbers(env, rows));
  result.Set("texts", texts);
  result.Set("spans", to_js_numbers(env, spans));
  result.Set("lostRecords", number(batch.lost_records));
  if (batch.failure) result.Set("failure", to_js_reason(env, batch.failure));
  return result;
}

Napi::Value peak_of_processes(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), known(handle_from<Handle>(info[0]).watch->peak_rss_bytes()));
}

Napi::Value create_process_watch(const Napi::CallbackInfo& info) {
  constexpr int64_t kLongestNs = 365 * 86'400 * kNanosPerSecond;
  Napi::Object given = info[0].ToObject();
  auto is_set = [&](const char* name) { return given.Get(name).ToBoolean().Value(); };
  auto feed_from = [](Napi::Value name) {
    return string_from(name) == "bpf" ? ProcessFeedOptions::kBpf : ProcessFeedOptions::kPerf;
  };
  int64_t epoch_ns = epoch_from(given.Get("epochNs"));
  RegistryOptions registry{.root = static_cast<pid_t>(integer_from(given.Get("pid"), 0, INT32_MAX)),
                           .cgroup = string_from(given.Get("cgroup")),
                           .root_is_launcher = is_set("rootIsLauncher"),
                           .reads_io = true,
                           .reads_rss = true,
                           .compares_memory = true,
                           .reads_details = true,
                           .reads_arguments = is_set("readsArguments"),
                           .reads_peaks = is_set("readsPeaks"),
                           .newborn_ns = 5 * kNanosPerMilli,
                           // These cost about as much as loading the BPF program that replaces them.
                           .samples_before_readings = is_set("isThrifty") ? 128 : 0,
                           .idle_refresh_ns = 15 * kNanosPerSecond};
  return make_handle<Handle>(
      info.Env(),
      ProcessWatchOptions{std::move(registry), vector_from(given.Get("feeds"), feed_from),
                          integer_from(given.Get("intervalNs"), kNanosPerMilli, kLongestNs),
                          integer_from(given.Get("firstIntervalNs"), kNanosPerMilli, kLongestNs),
                          is_set("isThrifty")},
      epoch_ns);
}

Napi::Value open_process_watch(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [watch = handle_from<Handle>(info[0]).watch]() -> Completion {
    return [failures = watch->open()](Napi::Env env) {
      return to_js_array(env, failures,
                         [&](const FeedFailure& failure) { return to_js_failure(env, failure); });
    };
  });
}

template <void (ProcessWatch::*step)()>
Napi::Value do_off_thread(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [watch = handle_from<Handle>(info[0]).watch]() -> Completion {
    (*watch.*step)();
    return [](Napi::Env env) { return env.Undefined(); };
  });
}

}  // namespace

void export_process_watch(Napi::Object exports) {
  export_function(exports, "createProcessWatch", create_process_watch);
  export_function(exports, "openProcessWatch", open_process_watch);
  export_function(exports, "readProcessWatch", do_off_thread<&ProcessWatch::read>);
  export_function(exports, "finishProcessWatch", do_off_thread<&ProcessWatch::finish>);
  export_function(exports, "peakOfProcesses", peak_of_processes);
  export_function(exports, "takeProcesses", take_processes);
}

}  // namespace isometer
