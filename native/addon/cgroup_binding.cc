#include <sys/sysmacros.h>

#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/values.h"
#include "cgroup/cgroup_reader.h"

namespace isometer {
namespace {

Cgroup cgroup_from(Napi::Value value) {
  if (value.IsUndefined()) return {};
  Napi::Object cgroup = value.ToObject();
  return {string_from(cgroup.Get("path")), int_from(cgroup.Get("version")),
          string_from(cgroup.Get("hierarchy"))};
}

Cgroups cgroups_from(Napi::Object cgroups) {
  auto get = [&](const char* name) { return cgroup_from(cgroups.Get(name)); };
  return {get("cpuacct"), get("cpu"), get("memory"), get("io"), get("members"), get("unified")};
}

CpuSplit cpu_split_from(Napi::Value value) {
  if (value.IsUndefined()) return {};
  Napi::Object cpu = value.ToObject();
  return {cpu.Get("userSeconds").ToNumber().DoubleValue(), cpu.Get("systemSeconds").ToNumber().DoubleValue()};
}

Napi::Array to_js_devices(Napi::Env env, const std::vector<DeviceIo>& devices) {
  Napi::Array array = Napi::Array::New(env);
  for (const DeviceIo& io : devices) {
    Napi::Object device = Napi::Object::New(env);
    device.Set("device", std::to_string(major(io.device)) + ":" + std::to_string(minor(io.device)));
    device.Set("readBytes", io.read_bytes);
    device.Set("writeBytes", io.write_bytes);
    device.Set("reads", io.reads);
    device.Set("writes", io.writes);
    array.Set(array.Length(), device);
  }
  return array;
}

Napi::Value read_cgroups(const Napi::CallbackInfo& info) {
  auto work = [cgroups = cgroups_from(info[0].ToObject()), metrics = metrics_from(info[1]),
               earlier = cpu_split_from(info[2])]() -> Completion {
    CgroupReader reader(cgroups, metric_set(metrics));
    reader.resume_from(earlier);
    Row row;
    reader.read(row);
    return [row, metrics, devices = reader.devices()](Napi::Env env) {
      Napi::Object reading = to_js_reading(env, row, metrics);
      reading.Set("devices", to_js_devices(env, devices));
      return reading;
    };
  };
  return off_thread(info.Env(), KeepAlive::kYes, std::move(work));
}

}  // namespace

void export_cgroup(Napi::Object exports) { export_function(exports, "readCgroups", read_cgroups); }

}  // namespace isometer
