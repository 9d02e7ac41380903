#include <memory>

#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/specs.h"
#include "addon/values.h"
#include "sampler/file_sources.h"
#include "sampler/perf_source.h"
#include "sampler/posted_source.h"
#include "sampler/sampler.h"

namespace isometer {
namespace {

// Node destroys it when it is collected, and when its worker thread is terminated.
struct Handle {
  explicit Handle(SamplerOptions options)
      : sampler(std::make_shared<Sampler>(options)), delivery(options.columns) {}
  ~Handle() { sampler->close(); }

  std::shared_ptr<Sampler> sampler;
  Delivery delivery;
};

Handle& handle_from(Napi::Value value) {
  if (!value.IsExternal()) throw Napi::TypeError::New(value.Env(), "expected a sampler");
  return *value.As<Napi::External<Handle>>().Data();
}

double double_from(Napi::Value value) { return value.ToNumber().DoubleValue(); }

MetricColumns columns_from(Napi::Object source) {
  std::vector<Metric> metrics = metrics_from(source.Get("metrics"));
  std::vector<int> indexes = vector_from(source.Get("columns"), int_from);
  MetricColumns columns;
  for (size_t at = 0; at < metrics.size(); at++) columns.push_back({metrics[at], size_t(indexes.at(at))});
  return columns;
}

ProcessTreeOptions tree_options_from(Napi::Object source) {
  return {.metrics = {},
          .root_is_launcher = source.Get("rootIsLauncher").ToBoolean(),
          .follows_children = source.Get("descendants").ToBoolean()};
}

PerfSourceOptions perf_options_from(Napi::Object source) {
  PerfSourceOptions options;
  if (source.Has("cgroup")) {
    options.cgroup = string_from(source.Get("cgroup"));
  } else {
    options.pid = int_from(source.Get("pid"));
    options.tree = tree_options_from(source);
  }
  options.groups = vector_from(source.Get("groups"), group_from);
  options.counts_per_unit = vector_from(source.Get("countsPerUnit"), double_from);
  options.first_column = int_from(source.Get("firstColumn"));
  return options;
}

using SharedPostbox = std::shared_ptr<Postbox>;

SharedPostbox& postbox_from(Napi::Value value) {
  if (!value.IsExternal()) throw Napi::TypeError::New(value.Env(), "expected a postbox");
  return *value.As<Napi::External<SharedPostbox>>().Data();
}

std::unique_ptr<Source> source_from(Napi::Value value) {
  Napi::Object source = value.ToObject();
  std::string kind = string_from(source.Get("kind"));
  if (kind == "process") {
    return make_process_source(int_from(source.Get("pid")), tree_options_from(source), columns_from(source));
  }
  if (kind == "cgroup") {
    return make_cgroup_source(cgroups_from(source.Get("cgroups").ToObject()),
                              string_from(source.Get("directory")), columns_from(source));
  }
  if (kind == "host") return make_host_source(columns_from(source));
  if (kind == "perf") return make_perf_source(perf_options_from(source));
  if (kind == "posted") {
    return make_posted_source(postbox_from(source.Get("postbox")),
                              vector_from(source.Get("columns"), int_from));
  }
  throw Napi::TypeError::New(value.Env(), "no source of the kind " + kind);
}

// One allocation: times, ticks and each column as doubles, then the targets as 32-bit words.
Napi::ArrayBuffer to_js_table(Napi::Env env, const Ring& ring) {
  size_t rows = ring.size();
  size_t doubles = (2 + ring.columns()) * rows;
  auto buffer = Napi::ArrayBuffer::New(env, doubles * sizeof(double) + rows * sizeof(uint32_t));
  auto* table = static_cast<double*>(buffer.Data());
  auto* targets = reinterpret_cast<uint32_t*>(table + doubles);
  for (size_t row = 0; row < rows; row++) {
    const RowHeader& header = ring.header(row);
    targets[row] = header.target;
    table[row] = header.time_seconds;
    table[rows + row] = static_cast<double>(header.tick);
    size_t column = 2;
    for (double value : ring.values(row)) table[column++ * rows + row] = value;
  }
  return buffer;
}

Napi::Object to_js_status(Napi::Env env, uint32_t target, const TargetStatus& status) {
  Napi::Array absences = Napi::Array::New(env, status.absences.size());
  for (uint32_t column = 0; column < status.absences.size(); column++) {
    if (status.absences[column] != Absence{})
      absences.Set(column, to_js_absence(env, status.absences[column]));
  }
  Napi::Object result = Napi::Object::New(env);
  result.Set("target", target);
  result.Set("absences", absences);
  result.Set("name", status.notes.name);
  result.Set("userModeOnly", status.notes.counts_user_mode_only);
  return result;
}

Napi::Value create_sampler(const Napi::CallbackInfo& info) {
  Napi::Object given = info[0].ToObject();
  auto get = [&](const char* name) { return given.Get(name).ToNumber().Int64Value(); };
  bool is_lossless;
  auto* handle = new Handle({.columns = size_t(get("columns")),
                             .buffer_bytes = size_t(get("bufferBytes")),
                             .epoch_ns = given.Get("epochNs").As<Napi::BigInt>().Int64Value(&is_lossless),
                             .interval_ns = get("intervalNs"),
                             .ticks_per_batch = get("ticksPerBatch"),
                             .deadline_ns = get("deadlineNs"),
                             .patience_ns = get("patienceNs")});
  return Napi::External<Handle>::New(info.Env(), handle, [](Napi::Env, Handle* unused) { delete unused; });
}

Napi::Value start_sampler(const Napi::CallbackInfo& info) {
  handle_from(info[0]).sampler->start();
  return info.Env().Undefined();
}

Napi::Value add_target(const Napi::CallbackInfo& info) {
  handle_from(info[0]).sampler->add(int_from(info[1]), vector_from(info[2], source_from));
  return info.Env().Undefined();
}

Napi::Value remove_target(const Napi::CallbackInfo& info) {
  handle_from(info[0]).sampler->remove(int_from(info[1]));
  return info.Env().Undefined();
}

Napi::Value await_samples(const Napi::CallbackInfo& info) {
  Sampler& sampler = *handle_from(info[0]).sampler;
  auto [promise, resolve] = make_signal(info.Env());
  sampler.when_ready(std::move(resolve));
  return promise;
}

Napi::Value take_samples(const Napi::CallbackInfo& info) {
  Napi::Env env = info.Env();
  auto& [sampler, delivery] = handle_from(info[0]);
  sampler->take(delivery);
  Napi::Object result = Napi::Object::New(env);
  result.Set("table", to_js_table(env, delivery.rows));
  if (!delivery.statuses.empty()) {
    Napi::Array statuses = Napi::Array::New(env);
    for (auto& [target, status] : delivery.statuses)
      statuses.Set(statuses.Length(), to_js_status(env, target, status));
    result.Set("statuses", statuses);
  }
  if (!delivery.ended.empty()) {
    Napi::Array ended = Napi::Array::New(env);
    for (uint32_t target : delivery.ended) ended.Set(ended.Length(), target);
    result.Set("ended", ended);
  }
  return result;
}

Napi::Value sampler_stats(const Napi::CallbackInfo& info) {
  SamplerStats stats = handle_from(info[0]).sampler->stats();
  Napi::Object result = Napi::Object::New(info.Env());
  result.Set("samples", static_cast<double>(stats.samples));
  result.Set("missed", static_cast<double>(stats.missed));
  result.Set("dropped", static_cast<double>(stats.dropped));
  result.Set("discarded", static_cast<double>(stats.discarded));
  return result;
}

Napi::Value close_sampler(const Napi::CallbackInfo& info) {
  handle_from(info[0]).sampler->close();
  return info.Env().Undefined();
}

Napi::Value create_postbox(const Napi::CallbackInfo& info) {
  return Napi::External<SharedPostbox>::New(info.Env(), new SharedPostbox(std::make_shared<Postbox>()),
                                            [](Napi::Env, SharedPostbox* unused) { delete unused; });
}

Napi::Value post(const Napi::CallbackInfo& info) {
  postbox_from(info[0])->post(vector_from(info[1], double_from), vector_from(info[2], int_from),
                              int64_t{int_from(info[3])} * 1'000'000);
  return info.Env().Undefined();
}

}  // namespace

void export_sampler(Napi::Object exports) {
  export_function(exports, "createSampler", create_sampler);
  export_function(exports, "startSampler", start_sampler);
  export_function(exports, "addTarget", add_target);
  export_function(exports, "removeTarget", remove_target);
  export_function(exports, "awaitSamples", await_samples);
  export_function(exports, "takeSamples", take_samples);
  export_function(exports, "samplerStats", sampler_stats);
  export_function(exports, "closeSampler", close_sampler);
  export_function(exports, "createPostbox", create_postbox);
  export_function(exports, "post", post);
}

}  // namespace isometer
