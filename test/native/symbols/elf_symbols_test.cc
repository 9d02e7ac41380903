#include "symbols/elf_symbols.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <sstream>

#include "../scratch_directory.h"
#include "elf/open_beneath.h"
#include "elf_image.h"
#include "os/files.h"

namespace isometer {
namespace {

namespace fs = std::filesystem;

constexpr char kSource[] = R"(
#include <unistd.h>
int first(int x) { return x + getpid(); }
static int hidden(int x) { return x * 3; }
int __lib_second(int x) { return hidden(x); }
int second(int) __attribute__((weak, alias("__lib_second")));
int third(int x) { return x - 1; }
int old(int) __attribute__((alias("third")));
__asm__(".symver old, old@V1, remove");
int mangled(int) __asm__("_ZN5shape4areaEi");
int mangled(int x) { return x * x; }
static int fast(int x) { return x; }
static void* choose(void) { return fast; }
static int picked(int) __attribute__((ifunc("choose")));
int last(int x) { return picked(x); }
)";

// Libraries from the real compiler and linker, with binutils' word on where their functions are.
struct Libraries : ScratchDirectory {
  Libraries() {
    write("lib.c", kSource);
    write("versions", "V1 {}; V2 { *; };");
    run("link() { cc -shared lib.o -Wl,--version-script=versions,--section-start=.text=0x54320 \"$@\"; }\n"
        "cc -fPIC -c lib.c\n"
        "link -Wl,--build-id=0xabcdef01 -o full.so\n"
        "link -Wl,--build-id=0xabcdef02 -o other.so\n"
        "link -Wl,--build-id=none -o no-id.so\n"
        "for name in full other no-id; do\n"
        "  objcopy --only-keep-debug $name.so $name.debug\n"
        "  objcopy --strip-all --add-gnu-debuglink=$name.debug $name.so $name-stripped.so\n"
        "done\n"
        "nm -S --defined-only full.so > nm.txt\n"
        "objdump -d full.so | grep '>:$' > labels.txt");
    std::istringstream lines(*read_file(path + "/nm.txt"));
    for (std::string line; std::getline(lines, line);) {
      std::string start, size, type, name;
      if (!(std::istringstream(line) >> start >> size >> type >> name)) continue;
      ranges[name] = {std::stoull(start, nullptr, 16), std::stoull(size, nullptr, 16)};
    }
  }

  void run(const std::string& script) const {
    REQUIRE(std::system(("unset LD_PRELOAD; set -e; cd '" + path + "'\n" + script).c_str()) == 0);
  }
  std::shared_ptr<ElfFile> open(const std::string& name) const {
    return ElfFile::open(UniqueFd(::open(fs::path(path).append(name).c_str(), O_RDONLY | O_CLOEXEC)));
  }
  uint64_t start_of(const std::string& name) const { return ranges.at(name).first; }
  uint64_t last_byte_of(const std::string& name) const { return start_of(name) + ranges.at(name).second - 1; }

  std::map<std::string, std::pair<uint64_t, uint64_t>> ranges;
};

const Libraries& libraries() {
  static const Libraries built;
  return built;
}

// The root directory of a process in a container, which has mapped a stripped library as /lib/x.so.
struct Root : ScratchDirectory {
  void add(const std::string& built, const std::string& place) const {
    write(place, *read_file(libraries().path + "/" + built));
  }
  std::string name_of_hidden(const std::string& library = "full-stripped.so") const {
    return ElfSymbols(libraries().open(library), directory.get(), "/lib/x.so")
        .name_at(libraries().start_of("hidden"));
  }

  UniqueFd directory{open(path.c_str(), O_PATH | O_CLOEXEC)};
};

constexpr char kByBuildId[] = "usr/lib/debug/.build-id/ab/cdef01.debug";

TEST_CASE("a function has the name that users know, from its first byte to its last") {
  for (const char* library : {"full.so", "full-stripped.so"}) {
    ElfSymbols symbols(libraries().open(library), -1, "/x.so");
    for (auto [symbol, name] : {std::pair{"first", "first"},
                                {"__lib_second", "second"},
                                {"third", "third"},
                                {"_ZN5shape4areaEi", "shape::area(int)"}}) {
      CHECK(symbols.name_at(libraries().start_of(symbol)) == name);
      CHECK(symbols.name_at(libraries().last_byte_of(symbol)) == name);
    }
    CHECK(symbols.name_at(libraries().start_of("hidden")) ==
          (library == std::string("full.so") ? "hidden" : ""));
    CHECK(symbols.name_at(libraries().last_byte_of("last") + 0x1000) == "");
    CHECK(symbols.name_at(0) == "");
  }
}

TEST_CASE("code whose offset in the file is not its address is found through its segment") {
  auto file = libraries().open("full.so");
  uint64_t address = libraries().start_of("third");
  const Elf64_Shdr& text = *file->find_section(".text");
  uint64_t offset = address - text.sh_addr + text.sh_offset;
  REQUIRE(offset != address);
  CHECK(file->offset_of(address) == offset);
  CHECK(ElfSymbols(file, -1, "/x.so").name_at(*file->address_of(offset)) == "third");
}

TEST_CASE("stubs of the PLT are named for their targets") {
  std::string labels = *read_file(libraries().path + "/labels.txt");
  auto stub = [&](size_t label) {
    return std::stoull(labels.substr(labels.rfind('\n', label) + 1, 16), nullptr, 16);
  };
  ElfSymbols symbols(libraries().open("full.so"), -1, "/x.so");
  CHECK(symbols.name_at(stub(labels.find("<getpid@plt>:"))) == "getpid@plt");
  CHECK(symbols.name_at(stub(labels.find("<getpid@plt>:")) + 15) == "getpid@plt");
  CHECK(symbols.name_at(stub(labels.find("<__cxa_finalize@plt>:"))) == "__cxa_finalize@plt");
  CHECK(symbols.name_at(stub(labels.rfind(" <*ABS*+"))) == "picked@plt");
  CHECK(symbols.name_at(libraries().start_of("choose")) == "choose");
}

TEST_CASE("stubs of arm64's PLT are named for their targets") {
  // As GNU ld writes them with `-z force-bti -z pac-plt`.
  ElfImage image(EM_AARCH64);
  image.add_section(
      ".plt", SHT_PROGBITS,
      bytes_of<uint32_t>({0xd503245f, 0xa9bf7bf0, 0xf00000f0, 0xf947fe11, 0x913fe210, 0xd61f0220, 0xd503201f,
                          0xd503201f, 0xd503245f, 0x90000110, 0xf9400211, 0x91000210, 0xd503219f, 0xd61f0220,
                          0xd503245f, 0x90000110, 0xf9400611, 0x91002210, 0xd503219f, 0xd61f0220}),
      0x4005c0);
  image.add_symbol("strlen", 0, 0);
  image.add_symbol("_Znwm", 0, 0);
  image.add_section(".rela.plt", SHT_RELA,
                    bytes_of<Elf64_Rela>({{0x420000, ELF64_R_INFO(1, R_AARCH64_JUMP_SLOT), 0},
                                          {0x420008, ELF64_R_INFO(2, R_AARCH64_JUMP_SLOT), 0}}));
  ElfSymbols symbols(ElfFile::from_image(image.finish(SHT_DYNSYM)), -1, "");
  for (uint64_t at = 0; at < 80; at += 4) {
    CHECK(symbols.name_at(0x4005c0 + at) == (at < 32   ? ""
                                             : at < 56 ? "strlen@plt"
                                                       : "operator new(unsigned long)@plt"));
  }
}

TEST_CASE("a symbol with no size reaches to the next only in a complete table") {
  constexpr uint64_t kText = ElfImage::kText;
  ElfImage image(EM_AARCH64);
  image.add_symbol("$x", kText, 0, STT_NOTYPE);
  image.add_symbol("assembly", kText + 0x10, 0, STT_NOTYPE, STB_GLOBAL);
  image.add_symbol("$d.1", kText + 0x18, 0, STT_NOTYPE);
  image.add_symbol("outer", kText + 0x20, 0x40);
  image.add_symbol("label", kText + 0x28, 0, STT_NOTYPE);
  image.add_symbol("inner", kText + 0x30, 0x10);
  image.add_symbol("before_table", kText + 0x70, 0);
  image.add_symbol("table", kText + 0x80, 0x10, STT_OBJECT);
  image.add_symbol("final", kText + 0x100, 0);
  auto name_at = [&](uint32_t table, uint64_t offset) {
    return ElfSymbols(ElfFile::from_image(image.finish(table)), -1, "").name_at(kText + offset);
  };
  for (auto [offset, name] : {std::pair{0, ""},
                              {0x10, "assembly"},
                              {0x1f, "assembly"},
                              {0x28, "outer"},
                              {0x30, "inner"},
                              {0x40, "outer"},
                              {0x60, ""},
                              {0x7f, "before_table"},
                              {0x80, ""},
                              {0xfff, "final"},
                              {0x1000, ""}}) {
    CHECK(name_at(SHT_SYMTAB, offset) == name);
  }
  CHECK(name_at(SHT_DYNSYM, 0x1f) == "");
  std::erase_if(image.symbols,
                [](const Elf64_Sym& symbol) { return ELF64_ST_BIND(symbol.st_info) == STB_LOCAL; });
  CHECK(name_at(SHT_SYMTAB, 0x1f) == "");
}

TEST_CASE("of glibc's aliases, the one that a user calls or that perf shows is chosen") {
  ElfImage image(EM_X86_64);
  for (const char* name : {"__memcpy_evex", "__memmove_evex", "__GI___memmove_evex"})
    image.add_symbol(name, ElfImage::kText, 1);
  for (const char* name : {"mmap64", "mmap@@V2", "map@V1"})
    image.add_symbol(name, ElfImage::kText + 1, 1, STT_FUNC, STB_WEAK);
  image.add_symbol("__mmap", ElfImage::kText + 1, 1, STT_FUNC, STB_GLOBAL);
  ElfSymbols symbols(ElfFile::from_image(image.finish(SHT_SYMTAB)), -1, "");
  CHECK(symbols.name_at(ElfImage::kText) == "__memmove_evex");
  CHECK(symbols.name_at(ElfImage::kText + 1) == "mmap");
}

TEST_CASE("a debug file is found by build id or by its link, and only if it is of the same build") {
  for (const char* place :
       {kByBuildId, "lib/full.debug", "lib/.debug/full.debug", "usr/lib/debug/lib/full.debug"}) {
    Root root;
    root.add("other.debug", place);
    CHECK(root.name_of_hidden() == "");
    root.add("full.debug", place);
    CHECK(root.name_of_hidden() == "hidden");
  }
}

TEST_CASE("a debug file is sought beneath our own root too") {
  ElfSymbols symbols(libraries().open("full-stripped.so"), Root().directory.get(),
                     libraries().path + "/x.so");
  CHECK(symbols.name_at(libraries().start_of("hidden")) == "hidden");
}

TEST_CASE("a debug file with no build id is checked by its CRC") {
  Root root;
  root.add("no-id.debug", "lib/no-id.debug");
  CHECK(root.name_of_hidden("no-id-stripped.so") == "hidden");
  std::ofstream(root.path + "/lib/no-id.debug", std::ios::app) << "x";
  CHECK(root.name_of_hidden("no-id-stripped.so") == "");
}

TEST_CASE("links are followed as the process would follow them, and only to regular files") {
  Root root;
  std::string outside = libraries().path + "/full.debug";
  fs::create_directories(root.path + "/lib");
  fs::create_symlink(outside, root.path + "/lib/full.debug");
  fs::create_symlink("../../../../../../../.." + outside, root.path + "/lib/up");
  fs::create_symlink("loop", root.path + "/loop");
  REQUIRE(mkfifo((root.path + "/fifo").c_str(), 0600) == 0);
  for (const char* path : {"/lib/full.debug", "/lib/up", "/loop", "/fifo", "/lib", ""}) {
    CHECK(!open_beneath(root.directory.get(), path));
  }
  CHECK(root.name_of_hidden() == "");
  root.add("full.debug", outside.substr(1));
  CHECK(root.name_of_hidden() == "hidden");
  CHECK(open_beneath(root.directory.get(), "/lib/up"));
}

TEST_CASE("a library that is written over gives no names from its new contents") {
  Root root;
  root.add("full.so", "x.so");
  std::string path = root.path + "/x.so";
  ElfSymbols symbols(libraries().open(path), -1, path);
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  CHECK(symbols.name_at(libraries().start_of("first")) == "first");
  root.add("other.so", "x.so");
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(2));
  CHECK(symbols.name_at(libraries().start_of("first")) == "first");
  CHECK(symbols.name_at(libraries().start_of("third")) == "");
}

}  // namespace
}  // namespace isometer
