#include <array>

#include "../symbols/elf_image.h"
#include "../symbols/memory_file.h"
#include "elf/elf_file.cc"
#include "elf/open_beneath.cc"
#include "fuzz.h"
#include "os/files.cc"
#include "os/seccomp.cc"
#include "symbols/debug_file.cc"
#include "symbols/demangle.cc"
#include "symbols/elf_symbols.cc"
#include "symbols/kernel_lookup.cc"
#include "symbols/kernel_symbols.cc"
#include "symbols/perf_map.cc"
#include "symbols/plt.cc"
#include "symbols/rust_legacy.cc"
#include "symbols/rust_v0.cc"
#include "symbols/symbol_table.cc"
#include "trace/bpf/calls.cc"

using namespace isometer;

namespace {

// Functions are placed in this many bytes, so that they often overlap.
constexpr uint64_t kSpan = 64;
using Names = std::array<std::string, kSpan>;

std::string hex(uint64_t value) {
  char digits[16];
  return {digits, std::to_chars(digits, digits + sizeof digits, value, 16).ptr};
}

void name_any_addresses(std::string image) {
  auto file = ElfFile::from_image(std::move(image));
  if (!file) return;
  ElfSymbols symbols(file, -1, "");
  for (const Elf64_Shdr& section : file->sections()) {
    for (uint64_t offset : {0, 4, 8, 16, 31, -1}) symbols.name_at(section.sh_addr + offset);
    file->offset_of(file->address_of(section.sh_offset).value_or(0));
  }
  read_debug_link(*file);
}

void check_elf(FuzzedDataProvider& values) {
  ElfImage image(values.ConsumeBool() ? EM_X86_64 : EM_AARCH64);
  // Of the functions that hold an address, the one that begins last has it.
  Names expected;
  for (uint64_t start = 0; (start += values.ConsumeIntegralInRange(1, 24) + 1) < kSpan;) {
    uint64_t size = values.ConsumeIntegralInRange<uint64_t>(1, kSpan - start);
    std::string name = "f" + hex(start);
    image.add_symbol(name + "@@V1", ElfImage::kText + start, size);
    image.add_symbol("__" + name, ElfImage::kText + start, size);
    std::fill_n(expected.begin() + start, size, name);
  }
  std::reverse(image.symbols.begin() + 1, image.symbols.end());
  image.add_section(".note", SHT_NOTE, bytes_of<uint32_t>({4, 4, NT_GNU_BUILD_ID, 0x554e47, 1}));
  image.add_section(".gnu_debuglink", SHT_PROGBITS, bytes_of<uint32_t>({'a', 1}));
  // A stub of each machine, and a relocation for each one's slot.
  image.add_section(".plt", SHT_PROGBITS,
                    bytes_of<uint32_t>({0x25ff, 0x90660000, 0, 0, 0x90000010, 0xf9400211}), 0x1000);
  image.add_section(
      ".rela.plt", SHT_RELA,
      bytes_of<Elf64_Rela>({{0x1006, ELF64_R_INFO(1, R_X86_64_JUMP_SLOT), 0},
                            {0x1000, ELF64_R_INFO(0, R_AARCH64_IRELATIVE), ElfImage::kText + 9}}));
  std::string file = image.finish(values.ConsumeBool() ? SHT_SYMTAB : SHT_DYNSYM);
  ElfSymbols symbols(ElfFile::from_image(file), -1, "");
  for (uint64_t at = 0; at < kSpan; at++) EXPECT(symbols.name_at(ElfImage::kText + at) == expected[at]);

  // Damage to a sound file reaches further than random bytes do.
  while (values.remaining_bytes() > 0) {
    file[values.ConsumeIntegralInRange<size_t>(0, file.size() - 1)] = values.ConsumeIntegral<char>();
  }
  name_any_addresses(file);
}

void check_perf_map(FuzzedDataProvider& values) {
  Names expected;
  std::string text;
  for (int line = values.ConsumeIntegralInRange(0, 12); line > 0; line--) {
    uint64_t start = values.ConsumeIntegralInRange<uint64_t>(0, kSpan - 1);
    uint64_t size = values.ConsumeIntegralInRange<uint64_t>(0, kSpan - start);
    std::string name = "f " + hex(line);
    text += hex(start) + " 0x" + hex(size) + " " + name + "\n";
    std::fill_n(expected.begin() + start, size, name);
  }
  size_t cut = values.ConsumeIntegralInRange<size_t>(0, text.size());
  MemoryFile file(text.substr(0, cut));
  PerfMap map(file.open());
  map.refresh();
  file.append(text.substr(cut));
  map.refresh();
  for (uint64_t at = 0; at < kSpan; at++) EXPECT(map.name_at(at) == expected[at]);
}

}  // namespace

void parse_any_text(std::string_view text) {
  name_any_addresses(std::string(text));
  for (std::string prefix : {"", "_R", "_ZN"}) demangle(prefix.append(text));

  MemoryFile file(text);
  PerfMap map(file.open(), 1000);
  map.refresh();
  KernelSymbols kernel(file.open());
  for (uint64_t address : {0ull, 0x10ull, 0x1010ull, 0xffffull, ~0ull}) {
    EXPECT(text.find(map.name_at(address)) != text.npos);
    EXPECT(kernel.name_at(address).empty() || kernel.has_addresses());
  }
}

void parse_valid_files(FuzzedDataProvider& values) {
  check_perf_map(values);
  check_elf(values);
}
