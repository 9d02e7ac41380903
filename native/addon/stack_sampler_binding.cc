#include <mutex>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/values.h"
#include "os/clock.h"
#include "proc/trace_library.h"

namespace isometer {
namespace {

constexpr size_t kNumbersPerEncoding = 5;

// The worker threads that open and finish it share it with JavaScript's handle.
struct StackSampler {
  std::vector<pid_t> roots;
  std::vector<std::string> cgroups;
  std::vector<CounterSpec> encodings;
  ProfilerOptions options;
  int64_t epoch_ns = 0;
  bool was_opened = false;

  std::mutex mutex;
  bool was_finished = false;
  std::shared_ptr<Profiler> profiler;
};

using SamplerHandle = std::shared_ptr<StackSampler>;

Napi::Value create_stack_sampler(const Napi::CallbackInfo& info) {
  Napi::Object given = info[0].ToObject();
  auto sampler = std::make_shared<StackSampler>();
  sampler->roots = vector_from(given.Get("pids"),
                               [](Napi::Value pid) -> pid_t { return integer_from(pid, 1, INT32_MAX); });
  sampler->cgroups = vector_from(given.Get("cgroups"), string_from);
  sampler->options = {.roots_are_launchers = given.Get("rootIsLauncher").ToBoolean(),
                      .rate_hz = static_cast<uint64_t>(integer_from(given.Get("rateHz"), 1, 100'000)),
                      .ring_bytes = static_cast<size_t>(integer_from(given.Get("ringBytes"), 0, 1 << 30))};
  sampler->epoch_ns = epoch_from(given.Get("epochNs"));
  auto numbers = elements_from<uint64_t>(given.Get("encodings"), napi_biguint64_array);
  for (; numbers.size() >= kNumbersPerEncoding; numbers = numbers.subspan(kNumbersPerEncoding)) {
    sampler->encodings.push_back({.type = static_cast<uint32_t>(numbers[0]),
                                  .config = {numbers[1], numbers[2], numbers[3]},
                                  .flags = static_cast<uint32_t>(numbers[4])});
  }
  if (sampler->encodings.empty()) throw Napi::RangeError::New(info.Env(), "expected an event");
  return make_handle<SamplerHandle>(info.Env(), std::move(sampler));
}

Napi::Value open_stack_sampler(const Napi::CallbackInfo& info) {
  SamplerHandle sampler = handle_from<SamplerHandle>(info[0]);
  if (std::exchange(sampler->was_opened, true)) throw Napi::Error::New(info.Env(), "it was opened already");
  return off_thread(info.Env(), KeepAlive::kNo, [sampler]() -> Completion {
    std::vector<const char*> cgroups;
    for (const std::string& path : sampler->cgroups) cgroups.push_back(path.c_str());
    ProfilerOptions options = sampler->options;
    options.roots = sampler->roots;
    options.cgroups = cgroups;
    options.encodings = sampler->encodings;
    FeedFailure failure;
    std::shared_ptr<Profiler> profiler = open_profiler(options, failure);
    ProfilerSetup setup = profiler ? profiler->setup() : ProfilerSetup{};
    std::lock_guard lock(sampler->mutex);
    if (!sampler->was_finished) sampler->profiler = profiler;
    return [setup, failure](Napi::Env env) {
      Napi::Object result = Napi::Object::New(env);
      if (failure.error) result.Set("failure", to_js_failure(env, failure));
      result.Set("samplesKernel", setup.samples_kernel);
      result.Set("weighsByCount", setup.weighs_by_count);
      result.Set("stackBytes", setup.stack_bytes);
      result.Set("ringBytes", setup.ring_bytes);
      result.Set("unfollowedThreads", setup.unfollowed_threads);
      return result;
    };
  });
}

Napi::Value finish_stack_sampler(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo,
                    [sampler = handle_from<SamplerHandle>(info[0])]() -> Completion {
                      std::unique_lock lock(sampler->mutex);
                      sampler->was_finished = true;
                      lock.unlock();
                      if (sampler->profiler) sampler->profiler->finish();
                      return [](Napi::Env env) { return env.Undefined(); };
                    });
}

Napi::Value take_stacks(const Napi::CallbackInfo& info) {
  Napi::Env env = info.Env();
  StackSampler& sampler = *handle_from<SamplerHandle>(info[0]);
  std::unique_lock lock(sampler.mutex);
  ChunkView chunk =
      sampler.profiler ? sampler.profiler->take() : ChunkView{sampler.epoch_ns, sampler.epoch_ns, ""};
  lock.unlock();
  auto seconds = [&](int64_t time_ns) {
    return static_cast<double>(time_ns - sampler.epoch_ns) / kNanosPerSecond;
  };
  // Setting a property can run JavaScript, which could take again, so the view is copied first.
  const std::pair<const char*, Napi::Value> tables[] = {
      {"texts", Napi::String::New(env, chunk.texts.data(), chunk.texts.size())},
      {"frames", to_js_numbers(env, chunk.frames)},
      {"threads", to_js_numbers(env, chunk.threads)},
      {"stacks", to_js_numbers(env, chunk.stacks)},
      {"samples", to_js_numbers(env, chunk.samples)}};
  Napi::Object result = Napi::Object::New(env);
  for (const auto& [name, table] : tables) result.Set(name, table);
  result.Set("fromSeconds", seconds(chunk.from_ns));
  result.Set("toSeconds", seconds(chunk.to_ns));
  result.Set("lost", chunk.lost);
  result.Set("isThrottled", chunk.is_throttled);
  result.Set("hidesKernelNames", chunk.hides_kernel_names);
  result.Set("missesPrivilegedProgram", chunk.misses_privileged_program);
  result.Set("lacksDescriptors", chunk.lacks_descriptors);
  return result;
}

}  // namespace

void export_stack_sampler(Napi::Object exports) {
  export_function(exports, "createStackSampler", create_stack_sampler);
  export_function(exports, "openStackSampler", open_stack_sampler);
  export_function(exports, "finishStackSampler", finish_stack_sampler);
  export_function(exports, "takeStacks", take_stacks);
}

}  // namespace isometer
