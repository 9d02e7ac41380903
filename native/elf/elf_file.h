#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/unique_fd.h"

namespace isometer {

// The value that begins at `offset` of `bytes`, or zeros if it does not fit there.
template <typename Value>
Value value_at(std::string_view bytes, uint64_t offset = 0) {
  Value value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

// A 64-bit little-endian ELF file, as elf(5) describes it. Nothing in it is trusted. It is read and never
// mapped, because a mapped file that is cut short would kill this process with SIGBUS.
class ElfFile {
 public:
  // Both give null if it is not such a file.
  static std::shared_ptr<ElfFile> open(UniqueFd file);
  static std::shared_ptr<ElfFile> from_image(std::string image);

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  const Elf64_Phdr* find_segment(uint32_t type) const;
  const Elf64_Shdr* find_section(std::string_view name) const;
  const Elf64_Shdr* find_section_of_type(uint32_t type) const;
  uint64_t size() const { return size_; }

  // The bytes of the GNU build id, or none.
  const std::string& build_id() const { return build_id_; }

  // Whether something else has been written over the file since it was opened, as `cp` does. What is read
  // from it then no longer fits its headers. It costs one system call.
  bool was_overwritten() const;

  // Fewer bytes than were asked for come back only where the file ends, or cannot be read.
  std::string read(uint64_t offset, uint64_t length) const;

  // The text at `index` of a string table. It is empty if it does not end within the table, or within 64 KiB.
  std::string read_string(const Elf64_Shdr& table, uint64_t index) const;

  // Calls `visit` with each entry of a section that is a table, reading a few at a time. Entries past the
  // first `kMostEntries` are passed over.
  static constexpr uint64_t kMostEntries = 1 << 23;
  template <typename Entry, typename Visit>
  void for_each_entry(const Elf64_Shdr& table, Visit visit) const {
    constexpr uint64_t kEntriesPerRead = 2048;
    uint64_t count = std::min<uint64_t>(table.sh_size / sizeof(Entry), kMostEntries);
    for (uint64_t first = 0; first < count; first += kEntriesPerRead) {
      uint64_t wanted = std::min(kEntriesPerRead, count - first) * sizeof(Entry);
      std::string bytes = read(table.sh_offset + first * sizeof(Entry), wanted);
      if (bytes.size() < wanted) return;
      for (size_t at = 0; at < wanted; at += sizeof(Entry)) visit(value_at<Entry>(bytes, at));
    }
  }

  // Convert between a place in the file and the address that the linker gave it, through the load segment
  // that holds it.
  std::optional<uint64_t> address_of(uint64_t offset) const;
  std::optional<uint64_t> offset_of(uint64_t address) const;

 private:
  ElfFile() = default;
  bool read_headers();
  std::string read_build_id() const;

  UniqueFd file_;
  std::string image_;
  uint64_t size_ = 0;
  timespec modified_{};
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
  std::string build_id_;
};

}  // namespace isometer
