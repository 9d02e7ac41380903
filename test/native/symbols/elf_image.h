#pragma once

#include <elf.h>

#include <string>
#include <vector>

template <typename Value>
std::string bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

// Writes an ELF file, for what this machine's linker cannot be made to write. Section 1 is .text.
struct ElfImage {
  static constexpr uint64_t kText = 0x10000, kTextBytes = 0x1000;

  explicit ElfImage(uint16_t elf_machine) : machine(elf_machine) {
    add_section("", SHT_NULL, "");
    add_section(".text", SHT_NOBITS, "", kText).sh_size = kTextBytes;
  }

  // A section with an address is code.
  Elf64_Shdr& add_section(const std::string& name, uint32_t type, const std::string& bytes,
                          uint64_t address = 0) {
    Elf64_Shdr& section = sections.emplace_back();
    section.sh_name = add_string(name);
    section.sh_type = type;
    section.sh_flags = address ? SHF_ALLOC | SHF_EXECINSTR : 0;
    section.sh_addr = address;
    section.sh_offset = sizeof(Elf64_Ehdr) + body.size();
    section.sh_size = bytes.size();
    body += bytes;
    return section;
  }

  void add_symbol(const std::string& name, uint64_t start, uint64_t size, int type = STT_FUNC,
                  int binding = STB_LOCAL) {
    uint16_t section = start ? 1 : SHN_UNDEF;
    symbols.push_back(
        {add_string(name), static_cast<uint8_t>(ELF64_ST_INFO(binding, type)), 0, section, start, size});
  }

  // `table` is SHT_SYMTAB or SHT_DYNSYM.
  std::string finish(uint32_t table) const {
    ElfImage whole = *this;
    uint16_t strings_index = sections.size() + 1;
    whole.add_section("", table, bytes_of(symbols)).sh_link = strings_index;
    whole.add_section("", SHT_STRTAB, strings);
    Elf64_Ehdr header{};
    std::string(ELFMAG "\2\1\1").copy(reinterpret_cast<char*>(header.e_ident), EI_NIDENT);
    header.e_machine = machine;
    header.e_shoff = sizeof header + whole.body.size();
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = whole.sections.size();
    header.e_shstrndx = strings_index;
    return bytes_of<Elf64_Ehdr>({header}) + whole.body + bytes_of(whole.sections);
  }

  uint32_t add_string(const std::string& text) {
    if (text.empty()) return 0;
    strings.append(text.c_str(), text.size() + 1);
    return strings.size() - text.size() - 1;
  }

  uint16_t machine;
  std::string body;
  std::string strings = std::string(1, '\0');
  std::vector<Elf64_Shdr> sections;
  std::vector<Elf64_Sym> symbols = {Elf64_Sym{}};
};
