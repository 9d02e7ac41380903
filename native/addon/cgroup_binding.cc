#include <sys/sysmacros.h>

#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/specs.h"
#include "addon/values.h"
#include "cgroup/cgroup_reader.h"
#include "cgroup/subtree.h"

namespace isometer {
namespace {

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
    reader.keep_no_files();
    reader.resume_from(earlier);
    Row row;
    KeyedRows disks({{Family::kDisk, {}}});
    if (!metric_set(metrics)[kReadBytes]) disks = KeyedRows();
    reader.read(row, disks);
    return [row, metrics, devices = reader.devices()](Napi::Env env) {
      Napi::Object reading = to_js_reading(env, row, metrics);
      reading.Set("devices", to_js_devices(env, devices));
      return reading;
    };
  };
  return off_thread(info.Env(), KeepAlive::kYes, std::move(work));
}

Napi::Value list_cgroups_now(const Napi::CallbackInfo& info) {
  return Napi::String::New(info.Env(), list_subtree(string_from(info[0])));
}

Napi::Value list_cgroups(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [directory = string_from(info[0])]() -> Completion {
    return [paths = list_subtree(directory)](Napi::Env env) { return Napi::String::New(env, paths); };
  });
}

}  // namespace

void export_cgroup(Napi::Object exports) {
  export_function(exports, "readCgroups", read_cgroups);
  export_function(exports, "listCgroups", list_cgroups);
  export_function(exports, "listCgroupsNow", list_cgroups_now);
}

}  // namespace isometer
