#include "devices/device_filter.h"

#include <fcntl.h>

#include <algorithm>

#include "devices/bpf_calls.h"
#include "devices/device_program.h"
#include "os/system_error.h"

namespace isometer {
namespace {

// How a later process tells our program from those that others attached.
constexpr char kProgramName[] = "isometer_filter";

std::vector<DeviceProgram> our_programs(int cgroup) {
  std::vector<DeviceProgram> ours;
  for (uint32_t id : device_program_ids(cgroup, ProgramScope::kAttached)) {
    DeviceProgram program = open_device_program(id);
    if (program.name == kProgramName) ours.push_back(std::move(program));
  }
  return ours;
}

// A program that was attached above with BPF_F_ALLOW_OVERRIDE stops running once this cgroup has its own,
// which would open the devices that it closed.
void attach_first(int cgroup, const DeviceProgram& program) {
  size_t inherited = device_program_ids(cgroup, ProgramScope::kEffective).size();
  attach_device_program(cgroup, program);
  if (device_program_ids(cgroup, ProgramScope::kEffective).size() > inherited) return;
  detach_device_program(cgroup, program);
  throw SystemError(EBUSY, "BPF_PROG_ATTACH", "would displace the device program of a cgroup above");
}

}  // namespace

void set_device_filter(const std::string& path, const DeviceFilter& filter) {
  UniqueFd cgroup(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!cgroup) throw SystemError(errno, "open", path);
  DeviceProgram program = load_device_program(compile_device_filter(filter), kProgramName);
  std::vector<DeviceProgram> earlier = our_programs(cgroup.get());
  if (earlier.empty()) return attach_first(cgroup.get(), program);
  // Where they cannot be swapped, both run for a moment, and only what both allow is open.
  if (replace_device_program(cgroup.get(), earlier.back(), program)) {
    earlier.pop_back();
  } else {
    attach_device_program(cgroup.get(), program);
  }
  for (const DeviceProgram& stale : earlier) detach_device_program(cgroup.get(), stale);
}

}  // namespace isometer
