#include "elf/elf_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace isometer {
namespace {

constexpr uint64_t kMostSectionNameBytes = 1 << 20;
constexpr uint64_t kMostStringBytes = 1 << 16;
constexpr uint64_t kMostNoteBytes = 4096;

template <typename Entry>
std::vector<Entry> read_table(const ElfFile& file, uint64_t offset, uint16_t count, uint16_t entry_bytes) {
  if (entry_bytes != sizeof(Entry)) return {};
  std::string bytes = file.read(offset, count * sizeof(Entry));
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  if (!entries.empty()) std::memcpy(entries.data(), bytes.data(), entries.size() * sizeof(Entry));
  return entries;
}

std::string find_build_id(std::string_view notes, uint64_t alignment) {
  auto align = [&](uint64_t at) { return alignment == 8 ? (at + 7) & ~7ull : (at + 3) & ~3ull; };
  for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    auto note = value_at<Elf64_Nhdr>(notes, at);
    uint64_t name_at = at + sizeof note, body_at = align(name_at + note.n_namesz);
    if (body_at + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.substr(name_at, note.n_namesz) == std::string_view("GNU", 4)) {
      return std::string(notes.substr(body_at, note.n_descsz));
    }
    at = align(body_at + note.n_descsz);
  }
  return {};
}

}  // namespace

std::shared_ptr<ElfFile> ElfFile::open(UniqueFd file) {
  struct stat status;
  if (fstat(file.get(), &status) < 0 || !S_ISREG(status.st_mode)) return nullptr;
  std::shared_ptr<ElfFile> elf(new ElfFile);
  elf->file_ = std::move(file);
  elf->size_ = status.st_size;
  elf->modified_ = status.st_mtim;
  return elf->read_headers() ? elf : nullptr;
}

std::shared_ptr<ElfFile> ElfFile::from_image(std::string image) {
  std::shared_ptr<ElfFile> elf(new ElfFile);
  elf->size_ = image.size();
  elf->image_ = std::move(image);
  return elf->read_headers() ? elf : nullptr;
}

bool ElfFile::read_headers() {
  std::string bytes = read(0, sizeof header_);
  if (bytes.size() < sizeof header_ || !bytes.starts_with(ELFMAG)) return false;
  std::memcpy(&header_, bytes.data(), sizeof header_);
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) return false;
  segments_ = read_table<Elf64_Phdr>(*this, header_.e_phoff, header_.e_phnum, header_.e_phentsize);
  sections_ = read_table<Elf64_Shdr>(*this, header_.e_shoff, header_.e_shnum, header_.e_shentsize);
  if (header_.e_shstrndx < sections_.size()) {
    const Elf64_Shdr& names = sections_[header_.e_shstrndx];
    section_names_ = read(names.sh_offset, std::min<uint64_t>(names.sh_size, kMostSectionNameBytes));
  }
  build_id_ = read_build_id();
  return true;
}

bool ElfFile::was_overwritten() const {
  struct stat status;
  if (!file_ || fstat(file_.get(), &status) < 0) return false;
  if (static_cast<uint64_t>(status.st_size) != size_) return true;
  if (status.st_mtim.tv_sec == modified_.tv_sec && status.st_mtim.tv_nsec == modified_.tv_nsec) return false;
  // It may only have been touched.
  return build_id_.empty() || read_build_id() != build_id_;
}

std::string ElfFile::read(uint64_t offset, uint64_t length) const {
  if (offset >= size_) return {};
  length = std::min(length, size_ - offset);
  if (!file_) return image_.substr(offset, length);
  std::string bytes(length, '\0');
  size_t filled = 0;
  while (filled < length) {
    ssize_t count = pread(file_.get(), bytes.data() + filled, length - filled, offset + filled);
    if (count <= 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

const Elf64_Phdr* ElfFile::find_segment(uint32_t type) const {
  auto found = std::find_if(segments_.begin(), segments_.end(),
                            [&](const Elf64_Phdr& segment) { return segment.p_type == type; });
  return found == segments_.end() ? nullptr : &*found;
}

const Elf64_Shdr* ElfFile::find_section(std::string_view name) const {
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_name < section_names_.size() && section_names_.c_str() + section.sh_name == name) {
      return &section;
    }
  }
  return nullptr;
}

const Elf64_Shdr* ElfFile::find_section_of_type(uint32_t type) const {
  auto found = std::find_if(sections_.begin(), sections_.end(),
                            [&](const Elf64_Shdr& section) { return section.sh_type == type; });
  return found == sections_.end() ? nullptr : &*found;
}

std::string ElfFile::read_build_id() const {
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_NOTE) continue;
    std::string notes = read(section.sh_offset, std::min<uint64_t>(section.sh_size, kMostNoteBytes));
    if (std::string id = find_build_id(notes, section.sh_addralign); !id.empty()) return id;
  }
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    std::string notes = read(segment.p_offset, std::min<uint64_t>(segment.p_filesz, kMostNoteBytes));
    if (std::string id = find_build_id(notes, segment.p_align); !id.empty()) return id;
  }
  return {};
}

std::string ElfFile::read_string(const Elf64_Shdr& table, uint64_t index) const {
  if (index >= table.sh_size) return {};
  for (uint64_t length : {uint64_t{256}, uint64_t{4096}, kMostStringBytes}) {
    std::string bytes = read(table.sh_offset + index, std::min<uint64_t>(length, table.sh_size - index));
    if (size_t end = bytes.find('\0'); end != bytes.npos) return bytes.substr(0, end);
    if (bytes.size() < length) break;
  }
  return {};
}

std::optional<uint64_t> ElfFile::address_of(uint64_t offset) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || offset - segment.p_offset >= segment.p_filesz) continue;
    return segment.p_vaddr + (offset - segment.p_offset);
  }
  return {};
}

std::optional<uint64_t> ElfFile::offset_of(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
    return segment.p_offset + (address - segment.p_vaddr);
  }
  return {};
}

}  // namespace isometer
