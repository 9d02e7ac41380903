#include "symbols/debug_file.h"

#include <fcntl.h>

#include <array>
#include <optional>
#include <vector>

#include "elf/open_beneath.h"

namespace isometer {
namespace {

constexpr char kDebugDirectory[] = "/usr/lib/debug";

// A file with no build id is checked by reading all of it, which for this many bytes takes about a second.
constexpr uint64_t kMostChecksumBytes = 256 << 20;

struct DebugLink {
  std::string name;
  uint32_t crc;
};

std::optional<DebugLink> read_debug_link(const ElfFile& file) {
  const Elf64_Shdr* section = file.find_section(".gnu_debuglink");
  if (!section) return {};
  std::string name = file.read_string(*section, 0);
  uint64_t crc_at = (name.size() + 4) & ~3ull;
  if (name.empty() || name.find('/') != name.npos || crc_at + 4 > section->sh_size) return {};
  return DebugLink{name, value_at<uint32_t>(file.read(section->sh_offset + crc_at, 4))};
}

uint32_t crc32_of(const ElfFile& file) {
  std::array<uint32_t, 256> table;
  for (uint32_t byte = 0; byte < table.size(); byte++) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
  }
  constexpr uint64_t kBytesPerRead = 1 << 16;
  uint32_t crc = ~0u;
  for (uint64_t offset = 0; offset < file.size(); offset += kBytesPerRead) {
    for (uint8_t byte : file.read(offset, kBytesPerRead)) crc = crc >> 8 ^ table[(crc ^ byte) & 0xff];
  }
  return ~crc;
}

std::string path_of_build_id(std::string_view id) {
  std::string digits;
  for (uint8_t byte : id) digits += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return std::string(kDebugDirectory) + "/.build-id/" + digits.insert(2, "/") + ".debug";
}

}  // namespace

std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file, int root, const std::string& path) {
  const std::string& id = file.build_id();
  std::optional<DebugLink> link = read_debug_link(file);
  auto is_same_build = [&](const ElfFile& debug) {
    if (!id.empty() && !debug.build_id().empty()) return id == debug.build_id();
    return link && debug.size() <= kMostChecksumBytes && crc32_of(debug) == link->crc;
  };

  std::vector<std::string> places;
  if (!id.empty()) places.push_back(path_of_build_id(id));
  if (link && path.starts_with('/')) {
    std::string directory = path.substr(0, path.rfind('/') + 1);
    for (const std::string& place : {directory, directory + ".debug/", kDebugDirectory + directory}) {
      places.push_back(place + link->name);
    }
  }

  UniqueFd own_root(open("/", O_PATH | O_CLOEXEC));
  for (int directory : {root, own_root.get()}) {
    if (directory < 0) continue;
    for (const std::string& place : places) {
      auto debug = ElfFile::open(open_beneath(directory, place));
      if (debug && debug->find_section_of_type(SHT_SYMTAB) && is_same_build(*debug)) return debug;
    }
  }
  return nullptr;
}

}  // namespace isometer
