#include "addon/readings.h"

#include "addon/values.h"

namespace isometer {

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
  return result;
}

Napi::Object to_js_reading(Napi::Env env, const Row& row, const std::vector<Metric>& metrics) {
  Napi::Array values = Napi::Array::New(env, metrics.size());
  for (uint32_t index = 0; index < metrics.size(); index++) {
    double value = row[metrics[index]];
    if (std::isnan(value)) {
      values.Set(index, to_js_reason(env, row.absence(metrics[index])));
    } else {
      values.Set(index, value);
    }
  }
  Napi::Object reading = Napi::Object::New(env);
  reading.Set("values", values);
  return reading;
}

}  // namespace isometer
