#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/unique_fd.h"

namespace isometer {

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

  // Fewer bytes than were asked for come back only where the file ends, or cannot be read.
  std::string read(uint64_t offset, uint64_t length) const;

  // Convert between a place in the file and the address that the linker gave it, through the load segment
  // that holds it.
  std::optional<uint64_t> address_of(uint64_t offset) const;
  std::optional<uint64_t> offset_of(uint64_t address) const;

 private:
  ElfFile() = default;
  bool read_headers();

  UniqueFd file_;
  std::string image_;
  uint64_t size_ = 0;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
};

}  // namespace isometer
