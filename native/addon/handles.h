#pragma once

#include <napi.h>

#include <memory>

namespace isometer {

// Its own address makes it unique to one type in one copy of the addon.
template <typename Object>
const napi_type_tag* tag_of() {
  constexpr uint64_t kIsometer = 0x69736f6d65746572;
  static const napi_type_tag tag{reinterpret_cast<uintptr_t>(&tag), kIsometer};
  return &tag;
}

// An opaque value that owns an Object until it is collected, or until its worker thread is terminated.
template <typename Object, typename... Arguments>
Napi::Value make_handle(Napi::Env env, Arguments&&... arguments) {
  auto object = std::make_unique<Object>(std::forward<Arguments>(arguments)...);
  auto handle = Napi::External<Object>::New(env, object.get(), [](Napi::Env, Object* own) { delete own; });
  object.release();
  handle.TypeTag(tag_of<Object>());
  return handle;
}

// Throws a TypeError unless make_handle<Object> made `value`.
template <typename Object>
Object& handle_from(Napi::Value value) {
  if (!value.IsExternal() || !value.As<Napi::External<Object>>().CheckTypeTag(tag_of<Object>())) {
    throw Napi::TypeError::New(value.Env(), "expected a handle of another kind");
  }
  return *value.As<Napi::External<Object>>().Data();
}

}  // namespace isometer
