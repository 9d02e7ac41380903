#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "nvml/clients.h"
#include "nvml/device.h"
#include "threads/worker_pool.h"

namespace isometer {
namespace {

using nvml::Library;
using nvml::Result;

// Not on the worker pool, where slow calls would keep other readers waiting.
Napi::Promise on_own_thread(Napi::Env env, std::function<Completion()> work) {
  return off_thread(env, KeepAlive::kNo, std::move(work),
                    [](std::function<void()> job) { start_thread("isometer-nvml", std::move(job)); });
}

struct Client {
  unsigned pid;
  std::optional<double> memory_bytes;
  std::optional<nvml::Origin> origin;
  bool holds_device;
};

struct DeviceReading {
  nvml::Figures figures;
  Result<std::vector<Client>> clients;
  Result<std::vector<nvml::ProcessSample>> samples;
};

class Converter {
 public:
  explicit Converter(Napi::Env env) : env_(env) {}

  template <typename Value>
  Napi::Value operator()(const Value& value) const {
    return Napi::Value::From(env_, value);
  }

  template <typename Value>
  Napi::Value operator()(const std::optional<Value>& value) const {
    return value ? (*this)(*value) : env_.Undefined();
  }

  template <typename Value>
  Napi::Value operator()(const std::vector<Value>& values) const {
    Napi::Array array = Napi::Array::New(env_, values.size());
    for (uint32_t index = 0; index < values.size(); index++) array.Set(index, (*this)(values[index]));
    return array;
  }

  template <typename Value>
  Napi::Value operator()(const Result<Value>& result) const {
    if (result.status) return (*this)(result.value);
    return object("kind", "nvml", "call", result.status.call, "nvmlCode", result.status.code);
  }

  Napi::Value operator()(const nvml::Driver& driver) const {
    return object("version", driver.version, "deviceCount", driver.device_count);
  }

  Napi::Value operator()(const nvml::Identity& identity) const {
    return object("uuid", identity.uuid, "name", identity.name, "pciBusId", identity.pci_bus_id, "minor",
                  identity.minor, "migEnabled", identity.is_mig_enabled);
  }

  Napi::Value operator()(const nvml::Figures& figures) const {
    return object("utilizationPercent", figures.utilization_percent,  //
                  "memoryUsedBytes", figures.memory_used_bytes,       //
                  "memoryFreeBytes", figures.memory_free_bytes,       //
                  "memoryTotalBytes", figures.memory_total_bytes,     //
                  "powerWatts", figures.power_watts,                  //
                  "powerLimitWatts", figures.power_limit_watts,       //
                  "energyJoules", figures.energy_joules,              //
                  "temperatureCelsius", figures.temperature_celsius,  //
                  "smClockHertz", figures.sm_clock_hertz,             //
                  "memoryClockHertz", figures.memory_clock_hertz,     //
                  "throttleMask", figures.throttle_mask);
  }

  Napi::Value operator()(const nvml::Origin& origin) const {
    return object("lineage", origin.lineage, "session", origin.session, "cgroups", origin.cgroups);
  }

  Napi::Value operator()(const Client& client) const {
    return object("pid", client.pid, "memoryBytes", client.memory_bytes, "origin", client.origin,
                  "holdsDevice", client.holds_device);
  }

  Napi::Value operator()(const nvml::ProcessSample& sample) const {
    return object("pid", sample.pid, "epochMicroseconds", static_cast<double>(sample.epoch_microseconds),
                  "percent", sample.sm);
  }

  Napi::Value operator()(const DeviceReading& reading) const {
    return object("figures", reading.figures, "clients", reading.clients, "samples", reading.samples);
  }

 private:
  Napi::Object object() const { return Napi::Object::New(env_); }

  template <typename Value, typename... Rest>
  Napi::Object object(const char* key, const Value& value, const Rest&... rest) const {
    Napi::Object result = object(rest...);
    result.Set(key, (*this)(value));
    return result;
  }

  Napi::Env env_;
};

template <typename Value>
Completion giving(Value value) {
  return [kept = std::move(value)](Napi::Env env) { return Converter(env)(kept); };
}

Result<std::vector<Client>> read_clients(const Library& library, nvml::Device device, bool checks_holding) {
  auto [status, processes] = nvml::list_processes(library, device);
  std::vector<Client> clients;
  for (auto [pid, memory_bytes] : processes) {
    clients.push_back({pid, memory_bytes, nvml::find_origin(pid),
                       checks_holding && nvml::holds_device(pid) == nvml::Holding::kYes});
  }
  return {status, clients};
}

Napi::Value load_nvml(const Napi::CallbackInfo& info) {
  return on_own_thread(info.Env(), [path = string_from(info[0])]() -> Completion {
    return [library = nvml::load_library(path)](Napi::Env env) { return make_handle<Library>(env, library); };
  });
}

Napi::Value start_nvml(const Napi::CallbackInfo& info) {
  return on_own_thread(
      info.Env(), [library = handle_from<Library>(info[0])] { return giving(nvml::start_driver(library)); });
}

Napi::Value identify_gpu(const Napi::CallbackInfo& info) {
  return on_own_thread(info.Env(), [library = handle_from<Library>(info[0]), index = int_from(info[1])] {
    auto [status, device] = nvml::find_device(library, index);
    return giving(status ? nvml::read_identity(library, device) : Result<nvml::Identity>{status});
  });
}

Napi::Value read_gpu(const Napi::CallbackInfo& info) {
  int64_t since = info[2].ToNumber().Int64Value();
  bool checks_holding = info[3].ToBoolean();
  return on_own_thread(info.Env(), [=, library = handle_from<Library>(info[0]), index = int_from(info[1])] {
    auto [status, device] = nvml::find_device(library, index);
    Result<DeviceReading> reading{status};
    if (status) {
      reading.value = {nvml::read_figures(library, device), read_clients(library, device, checks_holding),
                       nvml::read_samples(library, device, since)};
    }
    return giving(std::move(reading));
  });
}

Napi::Value trees_may_use_gpu(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [roots = vector_from(info[0], int_from)] {
    return giving(nvml::trees_may_hold_device(roots));
  });
}

}  // namespace

void export_nvml(Napi::Object exports) {
  export_function(exports, "loadNvml", load_nvml);
  export_function(exports, "startNvml", start_nvml);
  export_function(exports, "identifyGpu", identify_gpu);
  export_function(exports, "readGpu", read_gpu);
  export_function(exports, "treesMayUseGpu", trees_may_use_gpu);
}

}  // namespace isometer
