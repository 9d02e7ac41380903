#include "trace/bpf/calls.h"

#include <sys/syscall.h>

#include <string_view>

#include "os/seccomp.h"
#include "os/system_error.h"

namespace isometer::bpf {
namespace {

// Declared here so that the build needs no recent kernel headers.
enum Command {
  kCreateMap = 0,
  kUpdateEntry = 2,
  kDeleteEntry = 3,
  kLoadProgram = 5,
  kRun = 10,
  kGetInfo = 15,
  kOpenTracepoint = 17,
  kLoadTypes = 18,
  kFreezeMap = 22,
  kLookUpBatch = 24,
};
enum MapType { kHash = 1, kArray = 2, kPerCpuArray = 6, kRing = 27 };
constexpr uint32_t kNoPreallocation = 1;
constexpr uint32_t kReadOnlyForPrograms = 1 << 7;
constexpr uint32_t kMappable = 1 << 10;
constexpr uint32_t kRawTracepointProgram = 17;

struct MapArguments {
  uint32_t type, key_bytes, value_bytes, most_entries, flags, inner_map, numa_node;
  char name[16];
};
struct EntryArguments {
  uint32_t map, padding;
  uint64_t key, value = 0;
};
struct BatchArguments {
  uint64_t position, next_position, keys, values;
  uint32_t count, map;
};
struct TypesArguments {
  uint64_t btf, log;
  uint32_t btf_bytes, log_bytes;
};
struct FunctionInfo {
  uint32_t instruction, type;
};
struct LoadArguments {
  uint32_t type, instruction_count;
  uint64_t instructions, license;
  uint32_t log_level, log_bytes;
  uint64_t log;
  uint32_t kernel_version, flags;
  char name[16];
  uint32_t interface, attach_type, types, function_info_bytes;
  uint64_t functions;
  uint32_t function_count, line_info_bytes;
};
struct TracepointArguments {
  uint64_t name;
  uint32_t program, padding;
};
struct RunArguments {
  uint32_t program, result, unused[8], context_bytes, context_out_bytes;
  uint64_t context;
};
struct InfoArguments {
  uint32_t fd, size;
  uint64_t info;
};
struct ProgramInfo {
  uint64_t unread[26], recursion_misses;
};

// BTF with five types: a 64-bit "long", then a prototype and a function for each of
// `static long isometer(void)` and `long isometer(long isometer)`. A profiler shows the programs by that
// name.
struct FunctionTypes {
  uint16_t magic = 0xeb9f;
  uint8_t version = 1, flags = 0;
  uint32_t header_bytes = 24, types_at = 0, type_bytes = sizeof types;
  uint32_t strings_at = sizeof types, string_bytes = sizeof strings;
  // clang-format off
  uint32_t types[18] = {
      1, 1 << 24, 8, 64,
      0, 13 << 24, 1,            6, 12 << 24, 2,
      0, 13 << 24 | 1, 1, 6, 1,  6, 12 << 24 | 1, 4,
  };
  // clang-format on
  char strings[16] = "\0long\0isometer";
};
constexpr uint32_t kStaticFunctionType = 3, kGlobalFunctionType = 5;

uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <typename Arguments>
int bpf(Command command, Arguments& arguments) {
  return guarded_syscall(SYS_bpf, command, &arguments, sizeof arguments);
}

int checked(int result, const char* call) {
  if (result < 0) throw SystemError(errno, call);
  return result;
}

UniqueFd create_map(std::string_view name, MapArguments arguments) {
  name.copy(arguments.name, sizeof arguments.name - 1);
  // This is the first call to be made, so it is the one that fails where all of them would.
  return UniqueFd(checked(bpf(kCreateMap, arguments), "bpf"));
}

}  // namespace

UniqueFd create_shared_value(const char* name, uint32_t value_bytes) {
  return create_map(name, {kArray, sizeof(uint32_t), value_bytes, 1, kMappable, 0, 0, {}});
}

UniqueFd create_constant(const char* name, std::span<const char> value) {
  uint32_t key = 0, value_bytes = value.size();
  UniqueFd map = create_map(name, {kArray, sizeof key, value_bytes, 1, kReadOnlyForPrograms, 0, 0, {}});
  EntryArguments arguments{static_cast<uint32_t>(map.get()), 0, address_of(&key), address_of(value.data())};
  checked(bpf(kUpdateEntry, arguments), "BPF_MAP_UPDATE_ELEM");
  checked(bpf(kFreezeMap, arguments.map), "BPF_MAP_FREEZE");
  return map;
}

UniqueFd create_hash_map(const char* name, uint32_t key_bytes, uint32_t value_bytes, uint32_t most_entries) {
  return create_map(name, {kHash, key_bytes, value_bytes, most_entries, kNoPreallocation, 0, 0, {}});
}

UniqueFd create_per_cpu_array(const char* name, uint32_t value_bytes, uint32_t entries) {
  return create_map(name, {kPerCpuArray, sizeof(uint32_t), value_bytes, entries, 0, 0, 0, {}});
}

UniqueFd create_ring(const char* name, uint32_t bytes) {
  return create_map(name, {kRing, 0, 0, bytes, 0, 0, 0, {}});
}

void delete_entry(int map, const void* key) {
  EntryArguments arguments{static_cast<uint32_t>(map), 0, address_of(key)};
  if (bpf(kDeleteEntry, arguments) != 0 && errno != ENOENT) throw SystemError(errno, "BPF_MAP_DELETE_ELEM");
}

std::vector<uint64_t> read_values(int map, uint32_t key_bytes, uint32_t value_bytes) {
  constexpr uint32_t kBatch = 256;
  std::vector<char> keys(kBatch * key_bytes);
  std::vector<uint64_t> values;
  size_t words = value_bytes / sizeof(uint64_t);
  uint32_t position = 0;
  for (bool is_last = false; !is_last;) {
    size_t filled = values.size();
    values.resize(filled + kBatch * words);
    BatchArguments arguments{address_of(&position),
                             address_of(&position),
                             address_of(keys.data()),
                             address_of(&values[filled]),
                             kBatch,
                             static_cast<uint32_t>(map)};
    is_last = bpf(kLookUpBatch, arguments) != 0;
    if (is_last && errno != ENOENT) throw SystemError(errno, "BPF_MAP_LOOKUP_BATCH");
    values.resize(filled + arguments.count * words);
  }
  return values;
}

UniqueFd load_function_types() {
  FunctionTypes types;
  TypesArguments arguments{address_of(&types), 0, sizeof types, 0};
  return UniqueFd(checked(bpf(kLoadTypes, arguments), "BPF_BTF_LOAD"));
}

UniqueFd load_program(const char* name, std::span<const std::byte> code, std::span<const uint32_t> functions,
                      int function_types) {
  LoadArguments arguments{};
  arguments.type = kRawTracepointProgram;
  arguments.instruction_count = code.size() / sizeof(uint64_t);
  arguments.instructions = address_of(code.data());
  arguments.license = address_of("Dual MIT/GPL");
  std::string_view(name).copy(arguments.name, sizeof arguments.name - 1);
  std::vector<FunctionInfo> infos;
  for (uint32_t instruction : functions) infos.push_back({instruction, kStaticFunctionType});
  if (!infos.empty()) infos.back().type = kGlobalFunctionType;
  arguments.types = function_types;
  arguments.function_info_bytes = sizeof(FunctionInfo);
  arguments.functions = address_of(infos.data());
  arguments.function_count = infos.size();
  // The verifier gives up with EAGAIN when a signal is pending.
  for (int attempts_left = 20;; attempts_left--) {
    if (UniqueFd program{bpf(kLoadProgram, arguments)}) return program;
    if (errno != EAGAIN || attempts_left == 0) throw SystemError(errno, "BPF_PROG_LOAD");
  }
}

UniqueFd attach_program(int program, const char* tracepoint) {
  TracepointArguments arguments{address_of(tracepoint), static_cast<uint32_t>(program), 0};
  return UniqueFd(checked(bpf(kOpenTracepoint, arguments), tracepoint));
}

uint32_t run_program(int program, uint64_t argument) {
  RunArguments arguments{static_cast<uint32_t>(program), 0, {}, sizeof argument, 0, address_of(&argument)};
  checked(bpf(kRun, arguments), "BPF_PROG_RUN");
  return arguments.result;
}

uint64_t count_skipped_runs(int program) {
  ProgramInfo info{};
  InfoArguments arguments{static_cast<uint32_t>(program), sizeof info, address_of(&info)};
  checked(bpf(kGetInfo, arguments), "BPF_OBJ_GET_INFO_BY_FD");
  return info.recursion_misses;
}

}  // namespace isometer::bpf
