// Compiles only if native/nvml/abi.h agrees with NVIDIA's nvml.h.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "nvml/abi.h"

using namespace isometer::nvml;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                      \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs) && sizeof(Ours) == sizeof(Theirs))

static_assert(kSuccess == NVML_SUCCESS);
static_assert(kNotSupported == NVML_ERROR_NOT_SUPPORTED);
static_assert(kNotFound == NVML_ERROR_NOT_FOUND);
static_assert(kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(kFunctionNotFound == NVML_ERROR_FUNCTION_NOT_FOUND);
static_assert(kArgumentVersionMismatch == NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
static_assert(kNotAvailable == static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE));
static_assert(kTextSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE && kTextSize >= NVML_DEVICE_NAME_V2_BUFFER_SIZE &&
              kTextSize >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
static_assert(kMigEnabled == NVML_DEVICE_MIG_ENABLE);
static_assert(kGpuSensor == NVML_TEMPERATURE_GPU);
static_assert(kSmClock == NVML_CLOCK_SM && kMemoryClock == NVML_CLOCK_MEM);
static_assert(MemoryV2{}.version == nvmlMemory_v2);

SAME_FIELD(PciInfo, bus_id, nvmlPciInfo_t, busId);
SAME_FIELD(MemoryV1, total, nvmlMemory_t, total);
SAME_FIELD(MemoryV1, used, nvmlMemory_t, used);
SAME_FIELD(MemoryV2, version, nvmlMemory_v2_t, version);
SAME_FIELD(MemoryV2, total, nvmlMemory_v2_t, total);
SAME_FIELD(MemoryV2, used, nvmlMemory_v2_t, used);
SAME_FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
SAME_FIELD(ProcessV1, pid, nvmlProcessInfo_v1_t, pid);
SAME_FIELD(ProcessV1, memory_bytes, nvmlProcessInfo_v1_t, usedGpuMemory);
SAME_FIELD(ProcessV2, pid, nvmlProcessInfo_v2_t, pid);
SAME_FIELD(ProcessV2, memory_bytes, nvmlProcessInfo_v2_t, usedGpuMemory);
SAME_FIELD(ProcessSample, pid, nvmlProcessUtilizationSample_t, pid);
SAME_FIELD(ProcessSample, epoch_microseconds, nvmlProcessUtilizationSample_t, timeStamp);
SAME_FIELD(ProcessSample, sm, nvmlProcessUtilizationSample_t, smUtil);

#ifdef nvmlTemperature_v1
static_assert(Temperature{}.version == nvmlTemperature_v1);
SAME_FIELD(Temperature, sensor, nvmlTemperature_t, sensorType);
SAME_FIELD(Temperature, celsius, nvmlTemperature_t, temperature);
#endif

// A function that an older header lacks is found here instead.
namespace absent {
#define DECLARE_ABSENT(name, ...) extern int name;
ISOMETER_NVML_FUNCTIONS(DECLARE_ABSENT)
}  // namespace absent
using namespace absent;

template <typename Ours, typename Theirs>
constexpr bool is_passed_alike() {
  if constexpr (std::is_same_v<Ours, Device>) {
    return sizeof(Theirs) == sizeof(Device);
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return is_passed_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
  }
}

template <typename Ours, typename Theirs>
constexpr bool kAgree = std::is_same_v<Theirs, int>;

template <typename... Ours, typename... Theirs>
requires(sizeof...(Ours) == sizeof...(Theirs)) constexpr bool kAgree<Code(Ours...), nvmlReturn_t(Theirs...)> =
    (is_passed_alike<Ours, Theirs>() && ...);

#define SAME_FUNCTION(name, ...) static_assert(kAgree<Code(__VA_ARGS__), decltype(::name)>, #name);
ISOMETER_NVML_FUNCTIONS(SAME_FUNCTION)

// A header of this age has them all, so a misspelt name does not pass for a new one.
#if NVML_API_VERSION >= 13
#define IS_DECLARED(name, ...) static_assert(std::is_function_v<decltype(::name)>, #name);
ISOMETER_NVML_FUNCTIONS(IS_DECLARED)
#endif
