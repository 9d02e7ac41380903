#include "nvml/device.h"

#include <algorithm>
#include <cstring>

namespace isometer::nvml {
namespace {

constexpr unsigned kSpareEntries = 128;
constexpr unsigned kMostEntries = 1 << 20;
constexpr int kMostAttempts = 8;

template <typename Call, typename... Arguments>
Result<std::string> read_text(const Call& call, Arguments... arguments) {
  char text[kTextSize]{};
  Status status = call(arguments..., text, kTextSize);
  return {status, std::string(text, strnlen(text, kTextSize))};
}

template <typename Integer = unsigned, typename Call, typename... Arguments>
Result<double> read_number(const Call& call, Arguments... arguments) {
  Integer value = 0;
  Status status = call(arguments..., &value);
  if (status && value == static_cast<Integer>(kNotAvailable)) status.code = kNotSupported;
  return {status, static_cast<double>(value)};
}

Result<double> from_thousandths(Result<double> number) { return {number.status, number.value / 1000}; }
Result<double> from_millions(Result<double> number) { return {number.status, number.value * 1e6}; }

// The list can grow between two calls, so each try leaves room to spare.
template <typename Entry, typename Fill>
Result<std::vector<Entry>> read_list(Fill fill) {
  Result<std::vector<Entry>> list;
  unsigned count = 0;
  for (int attempt = 0; attempt < kMostAttempts && count < kMostEntries; attempt++) {
    count = 2 * std::max<unsigned>(count, list.value.size()) + kSpareEntries;
    list.value.resize(count);
    list.status = fill(&count, list.value.data());
    if (list.status.code != kInsufficientSize) break;
  }
  list.value.resize(list.status ? std::min<size_t>(count, list.value.size()) : 0);
  return list;
}

template <typename Entry>
Status add_processes(const Function<Code(Device, unsigned*, Entry*)>& call, Device device,
                     std::vector<ListedProcess>& processes) {
  auto list = read_list<Entry>([&](unsigned* count, Entry* entries) { return call(device, count, entries); });
  std::vector<ListedProcess> found;
  for (const Entry& entry : list.value) {
    auto is_same = [&](const ListedProcess& other) { return other.pid == entry.pid; };
    // Each list gives a process's whole memory, so a second list adds nothing.
    if (std::ranges::any_of(processes, is_same)) continue;
    // Within one list, a process has an entry for each MIG instance that it uses.
    auto process = std::ranges::find_if(found, is_same);
    if (process == found.end()) process = found.insert(process, {entry.pid, 0.0});
    if (entry.memory_bytes == kNotAvailable) process->memory_bytes.reset();
    if (process->memory_bytes) *process->memory_bytes += static_cast<double>(entry.memory_bytes);
  }
  processes.insert(processes.end(), found.begin(), found.end());
  return list.status;
}

void read_memory(const Library& library, Device device, Figures& figures) {
  MemoryV2 memory;
  Status status = library.nvmlDeviceGetMemoryInfo_v2(device, &memory);
  if (status.is_too_new()) {
    MemoryV1 old{};
    status = library.nvmlDeviceGetMemoryInfo(device, &old);
    memory.total = old.total;
    memory.used = old.used;
    memory.free = old.free;
  }
  if (status &&
      (memory.total == kNotAvailable || memory.used == kNotAvailable || memory.free == kNotAvailable)) {
    status.code = kNotSupported;
  }
  figures.memory_used_bytes = {status, static_cast<double>(memory.used)};
  figures.memory_free_bytes = {status, static_cast<double>(memory.free)};
  figures.memory_total_bytes = {status, static_cast<double>(memory.total)};
}

Result<double> read_temperature(const Library& library, Device device) {
  Temperature temperature;
  Status status = library.nvmlDeviceGetTemperatureV(device, &temperature);
  if (status.is_too_new()) return read_number(library.nvmlDeviceGetTemperature, device, kGpuSensor);
  return {status, static_cast<double>(temperature.celsius)};
}

Result<double> read_throttle_mask(const Library& library, Device device) {
  auto mask = read_number<unsigned long long>(library.nvmlDeviceGetCurrentClocksEventReasons, device);
  if (!mask.status.is_too_new()) return mask;
  return read_number<unsigned long long>(library.nvmlDeviceGetCurrentClocksThrottleReasons, device);
}

bool is_unsupported(Status status) { return status.is_too_new() || status.code == kNotSupported; }

}  // namespace

Result<Driver> start_driver(const Library& library) {
  if (Status status = library.nvmlInit_v2(); !status) return {status};
  auto [status, version] = read_text(library.nvmlSystemGetDriverVersion);
  Driver driver{version};
  if (status) status = library.nvmlDeviceGetCount_v2(&driver.device_count);
  return {status, driver};
}

Result<Device> find_device(const Library& library, unsigned index) {
  Result<Device> device;
  device.status = library.nvmlDeviceGetHandleByIndex_v2(index, &device.value);
  return device;
}

Result<Identity> read_identity(const Library& library, Device device) {
  auto [status, uuid] = read_text(library.nvmlDeviceGetUUID, device);
  if (!status) return {status};
  Identity identity;
  identity.uuid = uuid;
  identity.name = read_text(library.nvmlDeviceGetName, device);
  identity.minor = read_number(library.nvmlDeviceGetMinorNumber, device);

  PciInfo pci{};
  identity.pci_bus_id.status = library.nvmlDeviceGetPciInfo_v3(device, &pci);
  identity.pci_bus_id.value.assign(pci.bus_id, strnlen(pci.bus_id, sizeof pci.bus_id));

  unsigned mode = 0;
  unsigned pending_mode = 0;
  Status mig = library.nvmlDeviceGetMigMode(device, &mode, &pending_mode);
  if (!is_unsupported(mig)) identity.is_mig_enabled = {mig, mode == kMigEnabled};
  return {status, identity};
}

Figures read_figures(const Library& library, Device device) {
  Figures figures;
  figures.energy_joules =
      from_thousandths(read_number<unsigned long long>(library.nvmlDeviceGetTotalEnergyConsumption, device));
  Utilization utilization{};
  figures.utilization_percent.status = library.nvmlDeviceGetUtilizationRates(device, &utilization);
  figures.utilization_percent.value = utilization.gpu;
  read_memory(library, device, figures);
  figures.power_watts = from_thousandths(read_number(library.nvmlDeviceGetPowerUsage, device));
  figures.power_limit_watts = from_thousandths(read_number(library.nvmlDeviceGetEnforcedPowerLimit, device));
  figures.temperature_celsius = read_temperature(library, device);
  figures.sm_clock_hertz = from_millions(read_number(library.nvmlDeviceGetClockInfo, device, kSmClock));
  figures.memory_clock_hertz =
      from_millions(read_number(library.nvmlDeviceGetClockInfo, device, kMemoryClock));
  figures.throttle_mask = read_throttle_mask(library, device);
  return figures;
}

Result<std::vector<ListedProcess>> list_processes(const Library& library, Device device) {
  std::vector<ListedProcess> processes;
  auto add = [&](const auto& current, const auto& oldest) {
    Status status = add_processes(current, device, processes);
    return status.is_too_new() ? add_processes(oldest, device, processes) : status;
  };
  Status status =
      add(library.nvmlDeviceGetComputeRunningProcesses_v2, library.nvmlDeviceGetComputeRunningProcesses);
  auto add_if_supported = [&](const auto& current, const auto& oldest) {
    if (!status) return;
    if (Status next = add(current, oldest); !is_unsupported(next)) status = next;
  };
  add_if_supported(library.nvmlDeviceGetGraphicsRunningProcesses_v2,
                   library.nvmlDeviceGetGraphicsRunningProcesses);
  add_if_supported(library.nvmlDeviceGetMPSComputeRunningProcesses_v2,
                   library.nvmlDeviceGetMPSComputeRunningProcesses);
  return {status, processes};
}

Result<std::vector<ProcessSample>> read_samples(const Library& library, Device device,
                                                unsigned long long since) {
  auto samples = read_list<ProcessSample>([&](unsigned* count, ProcessSample* entries) {
    return library.nvmlDeviceGetProcessUtilization(device, entries, count, since);
  });
  if (samples.status.code == kNotFound) samples.status.code = kSuccess;
  return samples;
}

}  // namespace isometer::nvml
