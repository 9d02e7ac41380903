#include "addon/values.h"

#include <uv.h>

#include <climits>
#include <cmath>

#include "os/system_error.h"

namespace isometer {

double double_from(Napi::Value value) {
  if (!value.IsNumber()) throw Napi::TypeError::New(value.Env(), "expected a number");
  return value.As<Napi::Number>().DoubleValue();
}

int64_t integer_from(Napi::Value value, int64_t least, int64_t most) {
  double number = double_from(value);
  if (number >= least && number <= most && number == std::trunc(number)) return static_cast<int64_t>(number);
  throw Napi::RangeError::New(
      value.Env(), "expected a whole number from " + std::to_string(least) + " to " + std::to_string(most));
}

int int_from(Napi::Value value) { return static_cast<int>(integer_from(value, INT_MIN, INT_MAX)); }

int64_t epoch_from(Napi::Value value) {
  bool is_lossless = false;
  int64_t epoch_ns = value.As<Napi::BigInt>().Int64Value(&is_lossless);
  if (!is_lossless || epoch_ns < 0) throw Napi::RangeError::New(value.Env(), "expected a time since boot");
  return epoch_ns;
}

std::string string_from(Napi::Value value) {
  if (!value.IsString()) throw Napi::TypeError::New(value.Env(), "expected a string");
  std::string text = value.As<Napi::String>().Utf8Value();
  if (text.find('\0') != text.npos) throw Napi::RangeError::New(value.Env(), "expected a string with no NUL");
  return text;
}

Napi::Array array_from(Napi::Value value) {
  if (!value.IsArray()) throw Napi::TypeError::New(value.Env(), "expected an array");
  return value.As<Napi::Array>();
}

std::string errno_name(int number) {
  // libuv has no name for these, and would give "Unknown system error -10".
  constexpr std::pair<int, const char*> kOthers[] = {
      {ECHILD, "ECHILD"}, {EDEADLK, "EDEADLK"}, {EDQUOT, "EDQUOT"},  {ENOEXEC, "ENOEXEC"},
      {ENOLCK, "ENOLCK"}, {ESTALE, "ESTALE"},   {EUCLEAN, "EUCLEAN"}};
  for (auto [other, name] : kOthers) {
    if (other == number) return name;
  }
  char name[64];
  return uv_err_name_r(-number, name, sizeof name);
}

Napi::Error to_js_error(Napi::Env env, std::exception_ptr error) {
  try {
    std::rethrow_exception(error);
  } catch (const Napi::Error& js_error) {
    return js_error;
  } catch (const SystemError& system_error) {
    Napi::Error js_error = Napi::Error::New(env, system_error.what());
    js_error.Set("code", errno_name(system_error.number));
    js_error.Set("errno", Napi::Number::New(env, -system_error.number));
    js_error.Set("syscall", system_error.syscall);
    if (!system_error.path.empty()) js_error.Set("path", system_error.path);
    return js_error;
  } catch (const std::exception& other) {
    return Napi::Error::New(env, other.what());
  }
}

void export_function(Napi::Object exports, const char* name,
                     Napi::Value (*function)(const Napi::CallbackInfo&)) {
  auto guarded = [function](const Napi::CallbackInfo& info) {
    try {
      return function(info);
    } catch (const SystemError&) {
      throw to_js_error(info.Env(), std::current_exception());
    }
  };
  exports.Set(name, Napi::Function::New(exports.Env(), guarded, name));
}

}  // namespace isometer
