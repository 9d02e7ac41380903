#pragma once

#include <optional>
#include <vector>

#include "nvml/library.h"

namespace isometer::nvml {

struct Driver {
  std::string version;
  // Includes GPUs that are lost or closed to us.
  unsigned device_count = 0;
};

struct Identity {
  std::string uuid;
  Result<std::string> name;
  Result<std::string> pci_bus_id;
  Result<double> minor;
  Result<bool> is_mig_enabled;
};

// A whole device's figures. Each has its own outcome, since a device may lack any of them.
struct Figures {
  Result<double> utilization_percent;
  Result<double> memory_used_bytes;
  Result<double> memory_free_bytes;
  Result<double> memory_total_bytes;
  Result<double> power_watts;
  Result<double> power_limit_watts;
  // Since the driver was loaded.
  Result<double> energy_joules;
  Result<double> temperature_celsius;
  Result<double> sm_clock_hertz;
  Result<double> memory_clock_hertz;
  Result<double> throttle_mask;
};

struct ListedProcess {
  unsigned pid;
  std::optional<double> memory_bytes;
};

Result<Driver> start_driver(const Library& library);
Result<Device> find_device(const Library& library, unsigned index);
Result<Identity> read_identity(const Library& library, Device device);
Figures read_figures(const Library& library, Device device);

// Compute, graphics and MPS processes, each once.
Result<std::vector<ListedProcess>> list_processes(const Library& library, Device device);

// The driver's samples of busy processes that are stamped later than `since`, in microseconds since the
// epoch.
Result<std::vector<ProcessSample>> read_samples(const Library& library, Device device,
                                                unsigned long long since);

}  // namespace isometer::nvml
