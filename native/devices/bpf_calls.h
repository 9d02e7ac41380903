// The bpf(2) commands for a cgroup's device programs. Each throws a SystemError.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <string>
#include <vector>

#include "os/unique_fd.h"

namespace isometer {

struct DeviceProgram {
  UniqueFd fd;
  uint32_t id;
  std::string name;
};

// `name` has at most 15 characters.
DeviceProgram load_device_program(const std::vector<bpf_insn>& instructions, const std::string& name);
DeviceProgram open_device_program(uint32_t id);

// kEffective adds the programs of the cgroups above that run for this one.
enum class ProgramScope { kAttached, kEffective };
std::vector<uint32_t> device_program_ids(int cgroup, ProgramScope scope);

void attach_device_program(int cgroup, const DeviceProgram& program);
void detach_device_program(int cgroup, const DeviceProgram& program);
// In one step. False where the kernel, older than 5.6, cannot.
bool replace_device_program(int cgroup, const DeviceProgram& old_program, const DeviceProgram& program);

}  // namespace isometer
