#include "devices/bpf_calls.h"

#include <sys/syscall.h>

#include <cstring>

#include "os/seccomp.h"
#include "os/system_error.h"

namespace isometer {
namespace {

// Declared here so that the build needs no recent kernel headers.
enum Command { kLoad = 5, kAttach = 8, kDetach = 9, kOpenById = 13, kGetInfo = 15, kQuery = 16 };
constexpr uint32_t kDeviceProgramType = 15;
constexpr uint32_t kDeviceAttachType = 6;
constexpr uint32_t kAllowMulti = 2;
constexpr uint32_t kReplace = 4;
constexpr uint32_t kQueryEffective = 1;

struct LoadArguments {
  uint32_t type, instruction_count;
  uint64_t instructions, license;
  uint32_t log_level, log_size;
  uint64_t log;
  uint32_t kernel_version, flags;
  char name[16];
};
struct AttachArguments {
  uint32_t cgroup, program, type, flags, replaced;
};
struct QueryArguments {
  uint32_t cgroup, type, flags, attach_flags;
  uint64_t ids;
  uint32_t count;
  // Newer kernels write further fields, whatever size they are told.
  uint32_t later_fields[25];
};
struct InfoArguments {
  uint32_t fd, size;
  uint64_t info;
};
struct ProgramInfo {
  uint32_t type, id, unread[14];
  char name[16];
};

uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <typename Arguments>
int bpf(Command command, Arguments& arguments) {
  return guarded_syscall(SYS_bpf, command, &arguments, sizeof arguments);
}

DeviceProgram describe(UniqueFd fd) {
  ProgramInfo info{};
  InfoArguments arguments{static_cast<uint32_t>(fd.get()), sizeof info, address_of(&info)};
  if (bpf(kGetInfo, arguments) != 0) throw SystemError(errno, "BPF_OBJ_GET_INFO_BY_FD");
  return {std::move(fd), info.id, std::string(info.name, strnlen(info.name, sizeof info.name))};
}

bool change(Command command, int cgroup, const DeviceProgram& program, uint32_t flags,
            uint32_t replaced = 0) {
  AttachArguments arguments{static_cast<uint32_t>(cgroup), static_cast<uint32_t>(program.fd.get()),
                            kDeviceAttachType, flags, replaced};
  return bpf(command, arguments) == 0;
}

}  // namespace

DeviceProgram load_device_program(const std::vector<bpf_insn>& instructions, const std::string& name) {
  LoadArguments arguments{};
  arguments.type = kDeviceProgramType;
  arguments.instruction_count = instructions.size();
  arguments.instructions = address_of(instructions.data());
  arguments.license = address_of("Apache-2.0");
  name.copy(arguments.name, sizeof arguments.name - 1);
  // The verifier gives up with EAGAIN when a signal is pending.
  for (int attempts_left = 5;; attempts_left--) {
    if (UniqueFd fd{bpf(kLoad, arguments)}) return describe(std::move(fd));
    if (errno != EAGAIN || attempts_left == 0) throw SystemError(errno, "BPF_PROG_LOAD");
  }
}

DeviceProgram open_device_program(uint32_t id) {
  UniqueFd fd(bpf(kOpenById, id));
  if (!fd) throw SystemError(errno, "BPF_PROG_GET_FD_BY_ID");
  return describe(std::move(fd));
}

std::vector<uint32_t> device_program_ids(int cgroup, ProgramScope scope) {
  for (std::vector<uint32_t> ids(64);;) {
    QueryArguments arguments{};
    arguments.cgroup = cgroup;
    arguments.type = kDeviceAttachType;
    arguments.flags = scope == ProgramScope::kEffective ? kQueryEffective : 0;
    arguments.ids = address_of(ids.data());
    arguments.count = ids.size();
    bool complete = bpf(kQuery, arguments) == 0;
    if (!complete && errno != ENOSPC) throw SystemError(errno, "BPF_PROG_QUERY");
    ids.resize(arguments.count);
    if (complete) return ids;
  }
}

void attach_device_program(int cgroup, const DeviceProgram& program) {
  if (!change(kAttach, cgroup, program, kAllowMulti)) throw SystemError(errno, "BPF_PROG_ATTACH");
}

void detach_device_program(int cgroup, const DeviceProgram& program) {
  if (!change(kDetach, cgroup, program, 0)) throw SystemError(errno, "BPF_PROG_DETACH");
}

bool replace_device_program(int cgroup, const DeviceProgram& old_program, const DeviceProgram& program) {
  if (change(kAttach, cgroup, program, kAllowMulti | kReplace, old_program.fd.get())) return true;
  if (errno != EINVAL) throw SystemError(errno, "BPF_PROG_ATTACH");
  return false;
}

}  // namespace isometer
