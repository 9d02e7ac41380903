#include "trace/bpf/field_offsets.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "os/unique_fd.h"
#include "trace/bpf/btf.h"
#include "trace/bpf/mapping.h"

namespace isometer::bpf {
namespace {

struct Wanted {
  const char* paths;
  uint64_t size_bytes;
  uint64_t unit_bits;
};

#define IN_BYTES(name, paths, size) {paths, size, 8},
#define IN_BITS(name, paths, size) {paths, size, 1},
constexpr Wanted kWanted[kFieldCount] = {FIELDS(IN_BYTES) BIT_FIELDS(IN_BITS)};

// The allocator that lets a map grow safely inside a tracepoint. It came in Linux 6.1, later than anything
// else that the programs use.
constexpr const char* kAllocator = "bpf_mem_alloc";

constexpr const char* kCast = "bpf_rdonly_cast";

uint64_t offset_of(const Btf& btf, const Wanted& wanted) {
  for (std::string_view paths = wanted.paths; !paths.empty();) {
    std::string_view path = paths.substr(0, paths.find('|'));
    paths.remove_prefix(std::min(path.size() + 1, paths.size()));
    auto field = btf.find(path);
    if (!field || field->offset_bits % wanted.unit_bits != 0) continue;
    if (wanted.size_bytes == 0 || field->size_bytes == wanted.size_bytes)
      return field->offset_bits / wanted.unit_bits;
  }
  throw SystemError(EOPNOTSUPP, wanted.paths);
}

}  // namespace

FieldOffsets parse_field_offsets(std::string_view bytes) {
  std::vector<std::string_view> names = {kAllocator, kCast};
  for (const Wanted& wanted : kWanted) {
    std::string_view paths = wanted.paths, name = paths.substr(0, paths.find('.'));
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  auto btf = Btf::parse(bytes, names);
  if (!btf) throw SystemError(EBADMSG, kKernelBtfPath);
  if (!btf->id_of(kAllocator)) throw SystemError(EOPNOTSUPP, "Linux 6.1");
  FieldOffsets offsets{.by_field = {}, .cast_function = btf->id_of(kCast)};
  std::ranges::transform(kWanted, offsets.by_field.begin(),
                         [&](const Wanted& wanted) { return offset_of(*btf, wanted); });
  return offsets;
}

FieldOffsets read_field_offsets() {
  UniqueFd file(open(kKernelBtfPath, O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw SystemError(errno, kKernelBtfPath);
  size_t size = status.st_size, length = 0;
  if (size == 0) throw SystemError(EBADMSG, kKernelBtfPath);

  // The file has several megabytes, and sysfs gives a page to each read. From Linux 6.16 it can be mapped.
  std::optional<Mapping> memory;
  try {
    memory.emplace(size, PROT_READ, MAP_PRIVATE, file.get());
    length = size;
  } catch (const SystemError&) {
    memory.emplace(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE);
  }
  while (length < size) {
    ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), memory->as<char>() + length, size - length));
    if (count <= 0) throw SystemError(count < 0 ? errno : EBADMSG, kKernelBtfPath);
    length += count;
  }
  return parse_field_offsets({memory->as<char>(), size});
}

}  // namespace isometer::bpf
