#include <sys/syscall.h>

#include <cmath>
#include <memory>
#include <mutex>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/specs.h"
#include "addon/values.h"
#include "os/clock.h"
#include "os/system_error.h"
#include "perf/counter_set.h"

namespace isometer {
namespace {

constexpr size_t kNumbersPerTally = 3;

// Counters, and where the span that they report began.
class Stopwatch {
 public:
  Stopwatch(const CounterTarget& target, const std::vector<GroupSpec>& groups, size_t event_count)
      : counters_(target, groups, event_count), start_(event_count), latest_(event_count) {}

  const std::vector<EventStatus>& status() const { return counters_.status(); }

  // The span's length in seconds, then each event's value and coverage, then its CounterSet::gaps().
  std::vector<double> read(bool restart) {
    std::lock_guard lock(mutex_);
    std::vector<Tally> tallies(start_.size());
    if (!counters_.read(tallies)) throw SystemError(errno, "read", "perf counters");
    int64_t read_ns = now_ns();
    std::vector<double> numbers{static_cast<double>(read_ns - start_ns_) / kNanosPerSecond};
    for (size_t event = 0; event < tallies.size(); event++)
      append(numbers, event, tallies[event] - start_[event]);
    numbers.push_back(counters_.gaps() - start_gaps_);
    if (restart) {
      start_gaps_ = counters_.gaps();
      start_ = tallies;
      start_ns_ = read_ns;
    }
    return numbers;
  }

  size_t snapshot_length() const { return 1 + kNumbersPerTally * start_.size(); }

  // Nanoseconds, then each event's tally. It allocates nothing, as it runs inside the span being measured.
  void snapshot(double* numbers) {
    std::lock_guard lock(mutex_);
    if (!counters_.read(latest_)) throw SystemError(errno, "read", "perf counters");
    *numbers++ = static_cast<double>(now_ns() - start_ns_);
    for (const Tally& tally : latest_) {
      *numbers++ = tally.evicted ? NAN : static_cast<double>(tally.count);
      *numbers++ = static_cast<double>(tally.enabled_ns);
      *numbers++ = static_cast<double>(tally.running_ns);
    }
  }

  // What `read` gives, from the difference of two snapshots.
  std::vector<double> scale(const double* span) const {
    auto whole = [](double number) {
      return number > 0 ? static_cast<uint64_t>(std::min(number, 0x1p63)) : 0;
    };
    std::vector<double> numbers{*span++ / kNanosPerSecond};
    for (size_t event = 0; event < start_.size(); event++, span += kNumbersPerTally) {
      append(numbers, event, {whole(span[0]), whole(span[1]), whole(span[2]), std::isnan(span[0])});
    }
    return numbers;
  }

 private:
  void append(std::vector<double>& numbers, size_t event, const Tally& span) const {
    Estimate result = estimate(span, status()[event].scaled).value_or(Estimate{NAN, 0});
    numbers.insert(numbers.end(), {result.value, result.coverage});
  }

  std::mutex mutex_;
  CounterSet counters_;
  std::vector<Tally> start_;
  std::vector<Tally> latest_;
  uint32_t start_gaps_ = 0;
  int64_t start_ns_ = now_ns();
};

// A read in progress shares it, so closing never pulls a descriptor from under one.
using Handle = std::shared_ptr<Stopwatch>;

CounterTarget target_from(Napi::Value value) {
  Napi::Object target = value.ToObject();
  if (target.Has("cgroup")) return {string_from(target.Get("cgroup")), {}, false};
  std::string follows = target.Get("follows").IsUndefined() ? "all" : string_from(target.Get("follows"));
  return {"", vector_from(target.Get("tasks"), int_from), target.Get("startOnExec").ToBoolean(),
          follows == "all", follows != "nothing"};
}

Stopwatch& open_stopwatch_from(Napi::Value value) {
  Handle& handle = handle_from<Handle>(value);
  if (!handle) throw SystemError(EBADF, "read", "perf counters");
  return *handle;
}

double* snapshot_from(Napi::Value value, const Stopwatch& stopwatch) {
  std::span<double> numbers = elements_from<double>(value, napi_float64_array);
  if (numbers.size() == stopwatch.snapshot_length()) return numbers.data();
  throw Napi::TypeError::New(value.Env(), "expected a snapshot of these counters");
}

Napi::Value to_js(Napi::Env env, const Handle& handle) {
  std::vector<Reason> refusals;
  bool user_mode_only = false;
  bool split = false;
  for (const EventStatus& status : handle->status()) {
    refusals.emplace_back(status.error ? Reason::kEventRefused : Reason::kNone, status.error);
    user_mode_only |= status.user_mode_only;
    split |= status.split;
  }
  Napi::Object opened = Napi::Object::New(env);
  opened.Set("handle", make_handle<Handle>(env, handle));
  opened.Set("refusals", to_js_absences(env, refusals));
  opened.Set("userModeOnly", user_mode_only);
  opened.Set("split", split);
  return opened;
}

Napi::Value open_counters(const Napi::CallbackInfo& info) {
  size_t event_count = integer_from(info[2], 0, kMostEvents);
  auto work = [target = target_from(info[0]), groups = groups_from(info[1], event_count),
               event_count]() -> Completion {
    return [handle = std::make_shared<Stopwatch>(target, groups, event_count)](Napi::Env env) mutable {
      return to_js(env, std::exchange(handle, nullptr));
    };
  };
  return off_thread(info.Env(), KeepAlive::kNo, std::move(work));
}

Napi::Value read_counters(const Napi::CallbackInfo& info) {
  auto work = [handle = handle_from<Handle>(info[0]),
               restart = info[1].ToBoolean().Value()]() mutable -> Completion {
    // Let go before the promise settles, so that a close which follows really closes.
    Handle held = std::move(handle);
    if (!held) throw SystemError(EBADF, "read", "perf counters");
    return [numbers = held->read(restart)](Napi::Env env) { return to_js_numbers(env, numbers); };
  };
  return off_thread(info.Env(), KeepAlive::kNo, std::move(work));
}

Napi::Value snapshot_counters(const Napi::CallbackInfo& info) {
  Stopwatch& stopwatch = open_stopwatch_from(info[0]);
  stopwatch.snapshot(snapshot_from(info[1], stopwatch));
  return info.Env().Undefined();
}

Napi::Value scale_counts(const Napi::CallbackInfo& info) {
  Stopwatch& stopwatch = open_stopwatch_from(info[0]);
  return to_js_numbers(info.Env(), stopwatch.scale(snapshot_from(info[1], stopwatch)));
}

Napi::Value calling_thread(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), static_cast<double>(syscall(SYS_gettid)));
}

Napi::Value close_counters(const Napi::CallbackInfo& info) {
  auto work = [handle = std::move(handle_from<Handle>(info[0]))]() mutable -> Completion {
    handle.reset();
    return [](Napi::Env env) { return env.Undefined(); };
  };
  return off_thread(info.Env(), KeepAlive::kNo, std::move(work));
}

}  // namespace

void export_perf(Napi::Object exports) {
  export_function(exports, "openCounters", open_counters);
  export_function(exports, "readCounters", read_counters);
  export_function(exports, "snapshotCounters", snapshot_counters);
  export_function(exports, "scaleCounts", scale_counts);
  export_function(exports, "callingThread", calling_thread);
  export_function(exports, "closeCounters", close_counters);
}

}  // namespace isometer
