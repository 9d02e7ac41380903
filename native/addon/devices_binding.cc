#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "devices/device_filter.h"
#include "os/files.h"
#include "os/system_error.h"

namespace isometer {
namespace {

uint32_t number_from(Napi::Value value) { return integer_from(value, 0, INT32_MAX); }

Napi::Value nothing(Napi::Env env) { return env.Undefined(); }

Napi::Value set_filter(const Napi::CallbackInfo& info) {
  DeviceFilter filter{number_from(info[1]), number_from(info[2]), vector_from(info[3], number_from)};
  return off_thread(info.Env(), KeepAlive::kYes, [cgroup = string_from(info[0]), filter]() -> Completion {
    set_device_filter(cgroup, filter);
    return nothing;
  });
}

Napi::Value write_rules(const Napi::CallbackInfo& info) {
  auto work = [path = string_from(info[0]), rules = vector_from(info[1], string_from)]() -> Completion {
    for (const std::string& rule : rules) {
      if (!write_file(path, rule)) throw SystemError(errno, "write", '"' + rule + "\" to " + path);
    }
    return nothing;
  };
  return off_thread(info.Env(), KeepAlive::kYes, work);
}

}  // namespace

void export_devices(Napi::Object exports) {
  export_function(exports, "setDeviceFilter", set_filter);
  export_function(exports, "writeDeviceRules", write_rules);
}

}  // namespace isometer
