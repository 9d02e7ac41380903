#include "symbols/kernel_symbols.h"

#include <doctest/doctest.h>
#include <fcntl.h>

#include <fstream>

#include "memory_file.h"

namespace isometer {
namespace {

TEST_CASE("kernel functions end where their code does") {
  KernelSymbols symbols(MemoryFile("0000000000000000 A fixed_percpu_data\n"
                                   "0000000000001000 A cpu_debug_store\n"
                                   "ffffffff81000000 T startup_64\n"
                                   "ffffffff81000000 T _stext\n"
                                   "ffffffff81000100 T __pfx_vfs_read\n"
                                   "ffffffff81000110 T vfs_read\n"
                                   "ffffffff81000200 W arch_idle\n"
                                   "ffffffff81000300 t _RNvCs1_6kernel4init\n"
                                   "ffffffff81000400 T _etext\n"
                                   "ffffffff82000000 D jiffies\n"
                                   "ffffffff83000000 t freed_after_boot\n"
                                   "ffffffff83000100 T _einittext\n"
                                   "ffffffffc0002200 t ext4_write\t[ext4]\n"
                                   "ffffffffc0001000 t ext4_read\t[ext4]\n"
                                   "ffffffffc0001010 t $x\t[ext4]\n"
                                   "ffffffffc0008000 d ext4_table\t[ext4]\n"
                                   "ffffffffc0004000 t xfs_read\t[xfs]\n"
                                   "ffffffffc0009000 t bpf_prog_0123_filter\t[bpf]\n")
                            .open());
  CHECK(symbols.has_addresses());
  for (auto [low_half, name] : {std::pair{0x80ffffffu, ""},
                                {0x81000000, "startup_64"},
                                {0x81000100, "vfs_read"},
                                {0x810001ff, "vfs_read"},
                                {0x81000200, "arch_idle"},
                                {0x810003ff, "kernel::init"},
                                {0x81000400, ""},
                                {0x82000000, ""},
                                {0x83000010, ""},
                                {0xc0001010, "ext4_read"},
                                {0xc00021ff, "ext4_read"},
                                {0xc0002fff, "ext4_write"},
                                {0xc0003000, ""},
                                {0xc0004000, "xfs_read"},
                                {0xc0005000, ""},
                                {0xc0008000, ""},
                                {0xc0009010, ""}}) {
    CHECK(std::string(symbols.name_at(0xffffffff00000000 | low_half)) == name);
  }
  CHECK(symbols.name_at(0x1000).empty());
}

TEST_CASE("hidden kernel addresses name nothing") {
  for (const char* text :
       {"", "0000000000000000 T _stext\n0000000000000000 T vfs_read\n0000000000000000 t a\t[b]\n"}) {
    KernelSymbols symbols(MemoryFile(text).open());
    CHECK(!symbols.has_addresses());
    CHECK(symbols.name_at(0).empty());
    CHECK(symbols.name_at(0xffffffff81000000).empty());
  }
}

TEST_CASE("kallsyms is read no further than is needed") {
  MemoryFile file;
  for (int index = 100000; index < 110000; index++)
    file.append(std::to_string(index) + " t f" + std::to_string(index) + "\n");
  KernelSymbols symbols(file.open());
  std::string_view early = symbols.name_at(0x101000);
  CHECK(lseek(file.file.get(), 0, SEEK_CUR) < file.end / 5);
  CHECK(std::string(symbols.name_at(0x109998)) == "f109998");
  CHECK(std::string(early) == "f101000");
}

TEST_CASE("this kernel's functions are named if it shows their addresses") {
  std::ifstream file("/proc/kallsyms");
  uint64_t address = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with(" T vfs_read")) address = std::stoull(line, nullptr, 16);
  }
  KernelSymbols symbols = KernelSymbols::read();
  CHECK(symbols.has_addresses() == (address != 0));
  CHECK(std::string(symbols.name_at(address + 4)) == (address ? "vfs_read" : ""));
}

TEST_CASE("asking the kernel gives the names that kallsyms lists" * doctest::skip(!KernelLookup::open())) {
  KernelSymbols listed(UniqueFd(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)));
  // Its file lists nothing that is asked for, so every name has to come from the kernel.
  KernelSymbols asked(MemoryFile("1000 T first\n").open(), KernelLookup::open());
  std::ifstream file("/proc/kallsyms");
  size_t count = 0;
  for (std::string line; std::getline(file, line) && !line.ends_with(" _etext");) {
    uint64_t address = std::stoull(line, nullptr, 16) + 4;
    if (count++ % 16 != 0 || listed.name_at(address).empty()) continue;
    CHECK(std::string(asked.name_at(address)) == std::string(listed.name_at(address)));
  }
  CHECK(asked.name_at(0x2000).empty());
}

}  // namespace
}  // namespace isometer
