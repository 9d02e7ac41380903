#include "addon/readings.h"

#include "addon/values.h"

namespace isometer {

Napi::Object to_js_absence(Napi::Env env, Absence absence) {
  Napi::Object result = Napi::Object::New(env);
  result.Set("file", absence.file);
  result.Set("errno", absence.error);
  return result;
}

Napi::Array to_js_absences(Napi::Env env, const std::vector<Absence>& absences) {
  Napi::Array array = Napi::Array::New(env, absences.size());
  for (uint32_t at = 0; at < absences.size(); at++) {
    if (absences[at] != Absence{}) array.Set(at, to_js_absence(env, absences[at]));
  }
  return array;
}

std::vector<Metric> metrics_from(Napi::Value names) {
  return vector_from(names, [](Napi::Value value) {
    std::string name = string_from(value);
    std::optional<Metric> metric = metric_named(name);
    if (!metric) throw Napi::TypeError::New(value.Env(), "no reader for the metric " + name);
    return *metric;
  });
}

Napi::Object to_js_reading(Napi::Env env, const Row& row, const std::vector<Metric>& metrics) {
  Napi::Array values = Napi::Array::New(env, metrics.size());
  for (uint32_t index = 0; index < metrics.size(); index++) {
    double value = row.values[metrics[index]];
    if (std::isnan(value)) {
      values.Set(index, to_js_absence(env, row.absences[metrics[index]]));
    } else {
      values.Set(index, value);
    }
  }
  Napi::Object reading = Napi::Object::New(env);
  reading.Set("values", values);
  return reading;
}

}  // namespace isometer
