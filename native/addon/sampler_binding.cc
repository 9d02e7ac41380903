#include <memory>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/specs.h"
#include "addon/values.h"
#include "os/clock.h"
#include "sampler/sampler.h"

namespace isometer {
namespace {

constexpr int64_t kMostBufferBytes = int64_t{1} << 30;
// A year. Sums of a few such spans and the time since boot still fit.
constexpr int64_t kLongestNs = 365 * 86'400 * kNanosPerSecond;

struct Handle {
  explicit Handle(SamplerOptions options)
      : sampler(std::make_shared<Sampler>(options)), delivery(options.layout) {}
  ~Handle() { sampler->close(); }

  std::shared_ptr<Sampler> sampler;
  Delivery delivery;
};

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

// The `DeliveredTable` of lib/native/sampler.ts.
Napi::Object to_js_delivered(Napi::Env env, const DeliveredTable& table) {
  Napi::Object result = Napi::Object::New(env);
  result.Set("rows", to_js_table(env, table.rows));
  auto to_js_entry = [&](const auto& entry) {
    Napi::Object status = to_js_status(env, entry.second.status);
    status.Set("target", entry.first);
    status.Set("parent", entry.second.parent);
    status.Set("pid", entry.second.pid);
    return status;
  };
  if (!table.statuses.empty()) result.Set("statuses", to_js_array(env, table.statuses, to_js_entry));
  if (!table.ended.empty()) result.Set("ended", to_js_array(env, table.ended));
  return result;
}

int64_t nanos_from(Napi::Value value, double nanos_per_unit) {
  double nanos = double_from(value) * nanos_per_unit;
  if (nanos >= 1 && nanos <= kLongestNs) return static_cast<int64_t>(nanos);
  throw Napi::RangeError::New(value.Env(), "expected a span of time, of up to a year");
}

Napi::Value create_sampler(const Napi::CallbackInfo& info) {
  Napi::Object given = info[0].ToObject();
  auto get = [&](const char* name, int64_t least, int64_t most) {
    return integer_from(given.Get(name), least, most);
  };
  bool is_lossless = false;
  int64_t epoch_ns = given.Get("epochNs").As<Napi::BigInt>().Int64Value(&is_lossless);
  if (!is_lossless || epoch_ns < 0) throw Napi::RangeError::New(info.Env(), "expected a time since boot");
  return make_handle<Handle>(info.Env(),
                             SamplerOptions{.layout = layout_from(given),
                                            .buffer_bytes = size_t(get("bufferBytes", 0, kMostBufferBytes)),
                                            .epoch_ns = epoch_ns,
                                            .interval_ns = get("intervalNs", kNanosPerMilli, kLongestNs),
                                            .ticks_per_batch = get("ticksPerBatch", 1, kLongestNs),
                                            .deadline_ns = nanos_from(given.Get("deadlineNs"), 1),
                                            .patience_ns = nanos_from(given.Get("patienceNs"), 1)});
}

Napi::Value start_sampler(const Napi::CallbackInfo& info) {
  handle_from<Handle>(info[0]).sampler->start();
  return info.Env().Undefined();
}

Napi::Value add_target(const Napi::CallbackInfo& info) {
  auto& [sampler, delivery] = handle_from<Handle>(info[0]);
  sampler->add(int_from(info[1]), sources_from(info[2], delivery.own.rows.columns()));
  return info.Env().Undefined();
}

Napi::Value remove_target(const Napi::CallbackInfo& info) {
  handle_from<Handle>(info[0]).sampler->remove(int_from(info[1]));
  return info.Env().Undefined();
}

Napi::Value ended_targets(const Napi::CallbackInfo& info) {
  return to_js_array(info.Env(), handle_from<Handle>(info[0]).sampler->ended());
}

Napi::Value drop_targets(const Napi::CallbackInfo& info) {
  auto ids = vector_from(info[1], [](Napi::Value id) { return static_cast<uint32_t>(int_from(id)); });
  handle_from<Handle>(info[0]).sampler->drop(std::move(ids));
  return info.Env().Undefined();
}

Napi::Value await_samples(const Napi::CallbackInfo& info) {
  Sampler& sampler = *handle_from<Handle>(info[0]).sampler;
  auto [promise, resolve] = make_signal(info.Env());
  sampler.when_ready(std::move(resolve));
  return promise;
}

Napi::Value take_samples(const Napi::CallbackInfo& info) {
  Napi::Env env = info.Env();
  auto& [sampler, delivery] = handle_from<Handle>(info[0]);
  sampler->take(delivery);
  Napi::Array tables = Napi::Array::New(env, 1 + delivery.families.size());
  uint32_t index = 0;
  tables.Set(index++, to_js_delivered(env, delivery.own));
  for (const DeliveredTable& family : delivery.families) tables.Set(index++, to_js_delivered(env, family));
  return tables;
}

Napi::Value sampler_stats(const Napi::CallbackInfo& info) {
  SamplerStats stats = handle_from<Handle>(info[0]).sampler->stats();
  Napi::Object result = Napi::Object::New(info.Env());
  result.Set("samples", static_cast<double>(stats.samples));
  result.Set("missed", static_cast<double>(stats.missed));
  result.Set("dropped", static_cast<double>(stats.dropped));
  result.Set("droppedTargets", static_cast<double>(stats.dropped_children));
  result.Set("discarded", static_cast<double>(stats.discarded));
  return result;
}

Napi::Value close_sampler(const Napi::CallbackInfo& info) {
  handle_from<Handle>(info[0]).sampler->close();
  return info.Env().Undefined();
}

Napi::Value create_postbox(const Napi::CallbackInfo& info) {
  return make_handle<SharedPostbox>(info.Env(), std::make_shared<Postbox>());
}

Napi::Value post(const Napi::CallbackInfo& info) {
  handle_from<SharedPostbox>(info[0])->post(vector_from(info[1], double_from), vector_from(info[2], int_from),
                                            nanos_from(info[3], kNanosPerMilli));
  return info.Env().Undefined();
}

}  // namespace

void export_sampler(Napi::Object exports) {
  export_function(exports, "createSampler", create_sampler);
  export_function(exports, "startSampler", start_sampler);
  export_function(exports, "addTarget", add_target);
  export_function(exports, "removeTarget", remove_target);
  export_function(exports, "endedTargets", ended_targets);
  export_function(exports, "dropTargets", drop_targets);
  export_function(exports, "awaitSamples", await_samples);
  export_function(exports, "takeSamples", take_samples);
  export_function(exports, "samplerStats", sampler_stats);
  export_function(exports, "closeSampler", close_sampler);
  export_function(exports, "createPostbox", create_postbox);
  export_function(exports, "post", post);
}

}  // namespace isometer
