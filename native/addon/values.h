#pragma once

#include <napi.h>

#include <exception>
#include <span>
#include <string>
#include <vector>

namespace isometer {

// Each throws a TypeError on a value of another type, and a RangeError on one that it would have to change.
double double_from(Napi::Value value);
int64_t integer_from(Napi::Value value, int64_t least, int64_t most);
int int_from(Napi::Value value);
// A `process.hrtime.bigint()`.
int64_t epoch_from(Napi::Value value);
// It may hold no NUL, at which a system call would cut it short.
std::string string_from(Napi::Value value);
Napi::Array array_from(Napi::Value value);

// Valid only until JavaScript next runs, as in a getter, which could detach or shrink the array.
template <typename Element>
std::span<Element> elements_from(Napi::Value value, napi_typedarray_type type) {
  napi_typedarray_type actual{};
  size_t length = 0;
  void* data = nullptr;
  napi_status status =
      napi_get_typedarray_info(value.Env(), value, &actual, &length, &data, nullptr, nullptr);
  if (status != napi_ok || actual != type) throw Napi::TypeError::New(value.Env(), "expected a typed array");
  return {static_cast<Element*>(data), length};
}

template <typename Convert>
auto vector_from(Napi::Value value, Convert convert) {
  Napi::Array array = array_from(value);
  std::vector<decltype(convert(value))> items;
  // Asked once, because a getter could lengthen the array for ever.
  uint32_t length = array.Length();
  for (uint32_t index = 0; index < length; index++) items.push_back(convert(array.Get(index)));
  return items;
}

// As in "ENOENT".
std::string errno_name(int number);

// A SystemError becomes an error shaped like Node's own.
Napi::Error to_js_error(Napi::Env env, std::exception_ptr error);

// Wraps a binding so that what it throws goes through to_js_error.
void export_function(Napi::Object exports, const char* name,
                     Napi::Value (*function)(const Napi::CallbackInfo&));

}  // namespace isometer
