#pragma once

#include <cstring>
#include <initializer_list>
#include <string>

#include "unwind/unwinder.h"

namespace isometer {

template <typename Value>
std::string bytes_of(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string bytes(std::initializer_list<unsigned> values) { return {values.begin(), values.end()}; }

// An ELF file with one function, of which every part can be chosen. Its addresses are its offsets.
struct MadeUpFile {
  static constexpr uint64_t kCode = 0x200, kCodeBytes = 0x100, kHeader = 0x300, kEhFrame = 0x320;

  std::string code = {};
  // From the version to the augmentation data. The data alignment is -8.
  std::string cie_head = bytes({1, 'z', 'R', 0, 1, 0x78, kReturnAddress, 1, 0x03});
  // The CFA is 16 above the stack pointer, and the return address is just below it.
  std::string cie_instructions = bytes({0x0c, kStackPointer, 16, 0x80 | kReturnAddress, 1});
  // From the function's address to the augmentation data.
  std::string fde_head = bytes_of<uint32_t>(kCode) + bytes_of<uint32_t>(kCodeBytes) + '\0';
  std::string instructions = {};
  bool has_header = true;

  std::string cie() const { return entry(0, cie_head + cie_instructions); }
  uint64_t fde_head_address() const { return kEhFrame + cie().size() + 8; }

  std::string image() const {
    std::string eh_frame = cie() + entry(cie().size() + 4, fde_head + instructions) + bytes_of(0);
    std::string header = bytes({1, 0x03, 0x03, 0x3b}) + bytes_of<uint32_t>(kEhFrame) + bytes_of(1) +
                         bytes_of(static_cast<int32_t>(kCode - kHeader)) +
                         bytes_of<int32_t>(kEhFrame + cie().size() - kHeader);
    std::string names("\0.eh_frame\0", 11);
    uint64_t size = kEhFrame + eh_frame.size();
    Elf64_Phdr segments[] = {{PT_LOAD, PF_R | PF_X, 0, 0, 0, size, size, 1},
                             {PT_GNU_EH_FRAME, PF_R, kHeader, kHeader, 0, header.size(), header.size(), 1}};
    Elf64_Shdr sections[] = {{},
                             {1, SHT_PROGBITS, SHF_ALLOC, kEhFrame, kEhFrame, eh_frame.size(), 0, 0, 1, 0},
                             {0, SHT_STRTAB, 0, 0, kCode - names.size(), names.size(), 0, 0, 1, 0}};
    Elf64_Ehdr elf{};
    std::memcpy(elf.e_ident, ELFMAG "\2\1\1", 7);
    elf.e_type = ET_DYN;
    elf.e_phoff = sizeof elf;
    elf.e_phentsize = sizeof segments[0];
    elf.e_phnum = 1 + has_header;
    elf.e_shoff = sizeof elf + sizeof segments;
    elf.e_shentsize = sizeof sections[0];
    elf.e_shnum = 3;
    elf.e_shstrndx = 2;
    std::string file = bytes_of(elf);
    file.append(reinterpret_cast<char*>(segments), sizeof segments);
    file.append(reinterpret_cast<char*>(sections), sizeof sections);
    auto place = [&](uint64_t offset, const std::string& part) {
      file.resize(offset, '\xcc');
      file += part;
    };
    place(kCode - names.size(), names + code);
    place(kHeader, header);
    place(kEhFrame, eh_frame);
    return file;
  }

 private:
  static std::string entry(uint32_t cie_distance, const std::string& body) {
    return bytes_of<uint32_t>(4 + body.size()) + bytes_of(cie_distance) + body;
  }
};

// A process that has mapped one file at address 0, and has generated code after it.
class MadeUpProcess final : public CodeMap {
 public:
  static constexpr uint64_t kGenerated = 0x1000, kCodeEnd = 0x2000, kStack = 0x7000;

  explicit MadeUpProcess(std::shared_ptr<const ElfFile> file) : frames(std::move(file)) {}
  explicit MadeUpProcess(const MadeUpFile& file) : MadeUpProcess(ElfFile::from_image(file.image())) {}

  CodeLocation locate(uint64_t address) override {
    return {address >= MadeUpFile::kCode && address < kCodeEnd, address < kGenerated ? &frames : nullptr,
            address};
  }

  // Every register but the program counter and the stack pointer holds `others`.
  StackEnd sample(uint64_t address, const std::vector<uint64_t>& stack, uint64_t others = 0,
                  bool is_at_limit = false) {
    std::vector<uint64_t> registers(kRegisterCount, others);
    registers[kIsArm64 ? 31 : 7] = kStack;
    registers[kIsArm64 ? 32 : 8] = address;
    return unwind({registers, std::as_bytes(std::span(stack)), is_at_limit}, *this, addresses);
  }

  CallFrames frames;
  std::vector<uint64_t> addresses;
};

}  // namespace isometer
