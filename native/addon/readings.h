#pragma once

#include <napi.h>

#include <functional>
#include <span>
#include <vector>

#include "proc/process_feed.h"
#include "source/target.h"

namespace isometer {

template <typename Items, typename Convert = std::identity>
Napi::Array to_js_array(Napi::Env env, const Items& items, Convert convert = {}) {
  Napi::Array array = Napi::Array::New(env, items.size());
  uint32_t index = 0;
  for (const auto& item : items) array.Set(index++, convert(item));
  return array;
}

Napi::Float64Array to_js_numbers(Napi::Env env, std::span<const double> numbers);

// The `FeedFailure` of lib/native/process-watch.ts.
Napi::Object to_js_failure(Napi::Env env, const FeedFailure& failure);

// The `Reason` of lib/metrics/reasons.ts.
Napi::Object to_js_reason(Napi::Env env, Reason reason);

// An array of them, with a hole wherever nothing is absent.
Napi::Array to_js_absences(Napi::Env env, const std::vector<Reason>& absences);

// The `TargetStatus` of lib/native/source.ts.
Napi::Object to_js_status(Napi::Env env, const TargetStatus& status);

}  // namespace isometer
