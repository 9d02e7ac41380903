#pragma once

#include <napi.h>

#include <exception>
#include <string>
#include <vector>

namespace isometer {

// Each throws a TypeError on a value of another type.
int int_from(Napi::Value value);
std::string string_from(Napi::Value value);
Napi::Array array_from(Napi::Value value);

template <typename Convert>
auto vector_from(Napi::Value value, Convert convert) {
  Napi::Array array = array_from(value);
  std::vector<decltype(convert(value))> items;
  for (uint32_t index = 0; index < array.Length(); index++) items.push_back(convert(array.Get(index)));
  return items;
}

// A SystemError becomes an error shaped like Node's own.
Napi::Error to_js_error(Napi::Env env, std::exception_ptr error);

// Wraps a binding so that what it throws goes through to_js_error.
void export_function(Napi::Object exports, const char* name,
                     Napi::Value (*function)(const Napi::CallbackInfo&));

}  // namespace isometer
