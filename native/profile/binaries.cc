#include "profile/binaries.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <charconv>

#include "os/clock.h"
#include "os/descriptor_limit.h"

namespace isometer {
namespace {

constexpr size_t kMostNames = 1 << 15;
// A compiler that a build starts again and again stays open in between.
constexpr int64_t kKeepUnusedNs = 30 * kNanosPerSecond;
constexpr size_t kMostUnused = 64;

std::string hex(uint64_t number) {
  char digits[16];
  return {digits, std::to_chars(digits, std::end(digits), number, 16).ptr};
}

// The kernel gives every 64-bit process the same one.
std::shared_ptr<Binary> own_vdso() {
  auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (!header) return nullptr;
  size_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
  auto file = ElfFile::from_image({reinterpret_cast<const char*>(header), size});
  return file ? std::make_shared<Binary>(file, -1, "[vdso]") : nullptr;
}

// Devices are not compared, since btrfs and overlayfs give another in `stat` than in a mapping. overlayfs can
// also put its layer's number in an inode's high bits. Inode numbers are used again, so the times must agree
// too.
bool is_what_was_mapped(const struct stat& status, const MappedFile& mapped) {
  int64_t mapped_ns = mapped.time_ns + now_ns(CLOCK_REALTIME) - now_ns();
  int64_t changed_ns = std::min(to_nanos(status.st_mtim), to_nanos(status.st_ctim));
  bool is_same_inode = static_cast<uint32_t>(status.st_ino) == static_cast<uint32_t>(mapped.inode);
  // A file server's clock can be ahead of ours, and a time in the future says nothing.
  return S_ISREG(status.st_mode) && is_same_inode &&
         (changed_ns <= mapped_ns || changed_ns > now_ns(CLOCK_REALTIME));
}

}  // namespace

std::string file_name_of(std::string_view path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return std::string(path.substr(path.rfind('/') + 1));
}

Binary::Binary(std::shared_ptr<const ElfFile> file, int root, const std::string& path)
    : file_(file), file_name_(file_name_of(path)), call_frames_(file), symbols_(file, root, path) {}

const std::string& Binary::name_at(uint64_t elf_address) {
  if (auto found = names_.find(elf_address); found != names_.end()) return found->second;
  if (names_.size() >= kMostNames) names_.clear();
  std::string name = symbols_.name_at(elf_address);
  if (name.empty()) {
    std::optional<uint64_t> start = call_frames_.function_start(elf_address);
    name = start                         ? file_name_ + "+0x" + hex(*start)
           : file_name_.starts_with('[') ? file_name_
                                         : '[' + file_name_ + ']';
  }
  return names_[elf_address] = std::move(name);
}

Binary* Binaries::find(MappedFile& mapped, pid_t pid, int root) {
  if (!std::exchange(mapped.was_sought, true)) mapped.binary = seek(mapped, pid, root);
  return mapped.binary.get();
}

std::shared_ptr<Binary> Binaries::seek(const MappedFile& mapped, pid_t pid, int root) {
  if (mapped.path == "[vdso]" && mapped.start > UINT32_MAX) return vdso_ ? vdso_ : vdso_ = own_vdso();
  if (mapped.inode == 0 || !mapped.path.starts_with('/')) return nullptr;
  const std::tuple key{mapped.device, mapped.inode, mapped.generation};
  auto known = entries_.find(key);
  // perf gives a path from the process's root, and /proc from ours. The last two reach a deleted file.
  const std::string proc = "/proc/" + std::to_string(pid);
  const std::pair<int, std::string> places[] = {
      {root, mapped.path.substr(1)},
      {AT_FDCWD, mapped.path},
      {AT_FDCWD, proc + "/exe"},
      {AT_FDCWD, proc + "/map_files/" + hex(mapped.start) + "-" + hex(mapped.end)}};
  bool is_rewritten = false;
  for (const auto& [directory, path] : places) {
    struct stat status;
    if (fstatat(directory, path.c_str(), &status, 0) < 0) continue;
    if (!is_what_was_mapped(status, mapped)) {
      is_rewritten |= status.st_ino == mapped.inode;
      continue;
    }
    if (known != entries_.end() && known->second.modified_ns == to_nanos(status.st_mtim))
      return known->second.binary;
    auto file = ElfFile::open(open_within_limit(directory, path));
    if (!file) continue;
    auto binary = std::make_shared<Binary>(file, root, mapped.path);
    entries_[key] = {binary, to_nanos(status.st_mtim), mapped.time_ns};
    return binary;
  }
  // An inode that we hold open cannot have gone to another file.
  return known == entries_.end() || is_rewritten ? nullptr : known->second.binary;
}

UniqueFd Binaries::open_within_limit(int directory, const std::string& path) {
  UniqueFd file(openat(directory, path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file ? static_cast<rlim_t>(file.get()) < descriptor_ceiling() : errno != EMFILE) return file;
  lacks_descriptors_ = true;
  return {};
}

void Binaries::close_unused(int64_t time_ns) {
  size_t unused = 0;
  for (auto& [key, entry] : entries_) {
    if (entry.binary.use_count() > 1) entry.used_ns = time_ns;
    unused += entry.used_ns != time_ns;
  }
  int64_t keep_ns = unused > kMostUnused || lacks_descriptors_ ? 0 : kKeepUnusedNs;
  std::erase_if(entries_, [&](const auto& pair) { return time_ns - pair.second.used_ns > keep_ns; });
}

}  // namespace isometer
