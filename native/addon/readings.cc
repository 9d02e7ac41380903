#include "addon/readings.h"

#include <algorithm>

#include "addon/values.h"

namespace isometer {

Napi::Float64Array to_js_numbers(Napi::Env env, std::span<const double> numbers) {
  auto array = Napi::Float64Array::New(env, numbers.size());
  std::ranges::copy(numbers, array.Data());
  return array;
}

Napi::Object to_js_failure(Napi::Env env, const FeedFailure& failure) {
  Napi::Object result = Napi::Object::New(env);
  result.Set("code", errno_name(failure.error));
  result.Set("what", failure.what);
  return result;
}

Napi::Object to_js_reason(Napi::Env env, Reason reason) {
  Napi::Object result = Napi::Object::New(env);
  result.Set("kind", kReasonNames[reason.kind]);
  if (reason.error) result.Set("code", errno_name(reason.error));
  if (*reason.file) result.Set("file", reason.file);
  if (reason.kind == Reason::kPosted) result.Set("number", reason.posted);
  return result;
}

Napi::Array to_js_absences(Napi::Env env, const std::vector<Reason>& absences) {
  Napi::Array array = Napi::Array::New(env, absences.size());
  for (uint32_t at = 0; at < absences.size(); at++) {
    if (absences[at]) array.Set(at, to_js_reason(env, absences[at]));
  }
  return array;
}

Napi::Object to_js_status(Napi::Env env, const TargetStatus& status) {
  Napi::Object result = Napi::Object::New(env);
  result.Set("absences", to_js_absences(env, status.absences));
  result.Set("name", status.notes.name);
  result.Set("userModeOnly", status.notes.counts_user_mode_only);
  result.Set("usesBpf", status.notes.uses_bpf);
  return result;
}

}  // namespace isometer
