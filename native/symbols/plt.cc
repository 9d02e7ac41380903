#include "symbols/plt.h"

namespace isometer {
namespace {

// A stub has 8 or 16 bytes. Its `jmp *slot(%rip)` may follow `endbr64`, mold's `mov $index, %r11d` and `bnd`.
std::optional<uint64_t> find_x86_64_slot(const ElfFile& file, const Elf64_Shdr& section, uint64_t at) {
  uint64_t start = at & ~7ull;
  std::string code = file.read(section.sh_offset + start, 8);
  if (!code.starts_with("\xff\x25") || !code.ends_with("\x66\x90")) {
    start = section.sh_entsize == 8 ? start : at & ~15ull;
    code = file.read(section.sh_offset + start, 16);
  }
  if (code.size() < 8) return {};
  size_t jump = code.starts_with("\xf3\x0f\x1e\xfa") ? 4 : 0;
  if (code.size() == 16 && code.compare(jump, 2, "\x41\xbb") == 0) jump += 6;
  if (code[jump] == '\xf2') jump++;
  if (jump + 6 > code.size() || code.compare(jump, 2, "\xff\x25") != 0) return {};
  return section.sh_addr + start + jump + 6 + value_at<int32_t>(code, jump + 2);
}

// A stub has up to six instructions. It begins `adrp x16, page` and `ldr x17, [x16, offset]`, perhaps after
// `bti c`.
std::optional<uint64_t> find_arm64_slot(const ElfFile& file, const Elf64_Shdr& section, uint64_t at) {
  constexpr uint32_t kBtiC = 0xd503245f;
  at &= ~3ull;
  if (value_at<uint32_t>(file.read(section.sh_offset + at, 4)) == kBtiC) at += 4;
  for (uint64_t back = 0; back <= std::min<uint64_t>(at, 20); back += 4) {
    std::string code = file.read(section.sh_offset + at - back, 8);
    auto adrp = value_at<uint32_t>(code), ldr = value_at<uint32_t>(code, 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;
    // The count of pages has 21 bits with a sign: 19 from bit 5, and then two from bit 29.
    int64_t pages = int64_t{static_cast<int32_t>(adrp << 8) >> 13} * 4 + (adrp >> 29 & 3);
    return ((section.sh_addr + at - back) & ~0xfffull) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
  }
  return {};
}

bool is_irelative(const Elf64_Rela& relocation) {
  uint32_t type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;
}

bool fills_slot(const Elf64_Rela& relocation) {
  uint32_t type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
         type == R_AARCH64_GLOB_DAT || is_irelative(relocation);
}

}  // namespace

Plt::Plt(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {
  for (std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    if (const Elf64_Shdr* section = file_->find_section(name)) sections_.push_back(section);
  }
}

void Plt::read_relocations() {
  relocations_.emplace();
  for (std::string_view name : {".rela.plt", ".rela.dyn"}) {
    const Elf64_Shdr* section = file_->find_section(name);
    if (!section || section->sh_type != SHT_RELA) continue;
    file_->for_each_entry<Elf64_Rela>(*section, [&](const Elf64_Rela& relocation) {
      if (fills_slot(relocation)) relocations_->emplace(relocation.r_offset, relocation);
    });
  }
}

std::optional<Plt::Target> Plt::target_at(uint64_t address) {
  std::optional<uint64_t> slot;
  for (const Elf64_Shdr* section : sections_) {
    uint64_t at = address - section->sh_addr;
    if (at >= section->sh_size) continue;
    if (file_->header().e_machine == EM_X86_64) slot = find_x86_64_slot(*file_, *section, at);
    if (file_->header().e_machine == EM_AARCH64) slot = find_arm64_slot(*file_, *section, at);
  }
  if (!slot || file_->was_overwritten()) return {};
  if (!relocations_) read_relocations();
  auto found = relocations_->find(*slot);
  if (found == relocations_->end()) return {};
  const Elf64_Rela& relocation = found->second;
  if (is_irelative(relocation)) return Target{{}, static_cast<uint64_t>(relocation.r_addend)};

  const Elf64_Shdr* table = file_->find_section_of_type(SHT_DYNSYM);
  uint64_t at = ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym);
  if (!table || at >= table->sh_size || table->sh_link >= file_->sections().size()) return {};
  auto symbol = value_at<Elf64_Sym>(file_->read(table->sh_offset + at, sizeof(Elf64_Sym)));
  std::string name = file_->read_string(file_->sections()[table->sh_link], symbol.st_name);
  if (name.empty()) return {};
  return Target{name, 0};
}

}  // namespace isometer
