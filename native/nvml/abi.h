#pragma once

// The part of NVML's binary interface that we use, so that a build needs no CUDA toolkit.
// test/gpu/abi_check.cc holds it to NVIDIA's own header.
namespace isometer::nvml {

using Code = int;
constexpr Code kSuccess = 0;
constexpr Code kNotSupported = 3;
constexpr Code kNotFound = 6;
constexpr Code kInsufficientSize = 7;
constexpr Code kFunctionNotFound = 13;
constexpr Code kArgumentVersionMismatch = 25;

constexpr unsigned long long kNotAvailable = ~0ULL;
constexpr unsigned kTextSize = 96;
constexpr unsigned kMigEnabled = 1;
constexpr unsigned kGpuSensor = 0;
constexpr unsigned kSmClock = 1;
constexpr unsigned kMemoryClock = 2;

using Device = struct OpaqueDevice*;

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct MemoryV1 {
  unsigned long long total, free, used;
};

struct MemoryV2 {
  unsigned version = sizeof(MemoryV2) | 2 << 24;
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};

struct Utilization {
  unsigned gpu, memory;
};

struct Temperature {
  unsigned version = sizeof(Temperature) | 1 << 24;
  unsigned sensor = kGpuSensor;
  int celsius = 0;
};

struct ProcessV1 {
  unsigned pid;
  unsigned long long memory_bytes;
};

struct ProcessV2 {
  unsigned pid;
  unsigned long long memory_bytes;
  unsigned gpu_instance, compute_instance;
};

struct ProcessSample {
  unsigned pid;
  unsigned long long epoch_microseconds;
  unsigned sm, memory, encoder, decoder;
};

// A symbol and its parameters go together: a name with no version is the oldest interface, not the newest.
// The `_v3` process lists are left out. They add nothing to `_v2`, and drivers 535.43 to 535.86 wrote longer
// entries through them.
#define ISOMETER_NVML_FUNCTIONS(X)                                             \
  X(nvmlInit_v2, )                                                             \
  X(nvmlSystemGetDriverVersion, char*, unsigned)                               \
  X(nvmlDeviceGetCount_v2, unsigned*)                                          \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, Device*)                          \
  X(nvmlDeviceGetUUID, Device, char*, unsigned)                                \
  X(nvmlDeviceGetName, Device, char*, unsigned)                                \
  X(nvmlDeviceGetMinorNumber, Device, unsigned*)                               \
  X(nvmlDeviceGetPciInfo_v3, Device, PciInfo*)                                 \
  X(nvmlDeviceGetMigMode, Device, unsigned*, unsigned*)                        \
  X(nvmlDeviceGetMemoryInfo_v2, Device, MemoryV2*)                             \
  X(nvmlDeviceGetMemoryInfo, Device, MemoryV1*)                                \
  X(nvmlDeviceGetUtilizationRates, Device, Utilization*)                       \
  X(nvmlDeviceGetPowerUsage, Device, unsigned*)                                \
  X(nvmlDeviceGetEnforcedPowerLimit, Device, unsigned*)                        \
  X(nvmlDeviceGetTotalEnergyConsumption, Device, unsigned long long*)          \
  X(nvmlDeviceGetTemperatureV, Device, Temperature*)                           \
  X(nvmlDeviceGetTemperature, Device, unsigned, unsigned*)                     \
  X(nvmlDeviceGetClockInfo, Device, unsigned, unsigned*)                       \
  X(nvmlDeviceGetCurrentClocksEventReasons, Device, unsigned long long*)       \
  X(nvmlDeviceGetCurrentClocksThrottleReasons, Device, unsigned long long*)    \
  X(nvmlDeviceGetComputeRunningProcesses_v2, Device, unsigned*, ProcessV2*)    \
  X(nvmlDeviceGetComputeRunningProcesses, Device, unsigned*, ProcessV1*)       \
  X(nvmlDeviceGetGraphicsRunningProcesses_v2, Device, unsigned*, ProcessV2*)   \
  X(nvmlDeviceGetGraphicsRunningProcesses, Device, unsigned*, ProcessV1*)      \
  X(nvmlDeviceGetMPSComputeRunningProcesses_v2, Device, unsigned*, ProcessV2*) \
  X(nvmlDeviceGetMPSComputeRunningProcesses, Device, unsigned*, ProcessV1*)    \
  X(nvmlDeviceGetProcessUtilization, Device, ProcessSample*, unsigned*, unsigned long long)

}  // namespace isometer::nvml
