#include "symbols/perf_map.h"

#include <doctest/doctest.h>

#include "memory_file.h"

namespace isometer {
namespace {

struct Jit : MemoryFile {
  explicit Jit(size_t most_bytes = 1 << 20) : map(open(), most_bytes) {}
  std::string name_at(uint64_t address) {
    map.refresh();
    return std::string(map.name_at(address));
  }

  PerfMap map;
};

TEST_CASE("a perf map is read as it grows, a whole line at a time") {
  Jit jit;
  CHECK(jit.name_at(0x1000) == "");
  jit.append("1000 10 JS:*fir");
  CHECK(jit.name_at(0x1000) == "");
  jit.append("st /a b.js:1\n2000 1");
  CHECK(jit.name_at(0x100f) == "JS:*first /a b.js:1");
  CHECK(jit.name_at(0x1010) == "");
  jit.append("00 second\n");
  CHECK(jit.name_at(0x20ff) == "second");
}

TEST_CASE("a perf map's lines are read as JITs write them, and others are passed over") {
  Jit jit;
  jit.append("0x00001000 0x0000000A a;b\t\xff\r\n\nnot a line\n1000 0 empty\n1000 10\n1000 -1 negative\n");
  jit.append("1000 ffffffffffffffff wraps\n2000 10 " + std::string(100000, 'x') + "\n3000 10 after\n");
  CHECK(jit.name_at(0x1000) == "a;b\t\xff");
  CHECK(jit.name_at(0x100a) == "");
  CHECK(jit.name_at(0x2000).size() == (1 << 14) - 8);
  CHECK(jit.name_at(0x3000) == "after");
}

TEST_CASE("the later entry of a perf map wins, byte by byte") {
  Jit jit;
  auto names = [&] {
    std::string all;
    for (int address = 0; address < 10; address++) all += jit.name_at(address) + ",";
    return all;
  };
  jit.append("1 8 a\n3 2 b\n");
  CHECK(names() == ",a,a,b,b,a,a,a,a,,");
  jit.append("0 2 c\n4 2 d\n8 2 e\n");
  CHECK(names() == "c,c,a,b,d,d,a,a,e,e,");
  jit.append("2 7 f\n0 2 g\n");
  CHECK(names() == "g,g,f,f,f,f,f,f,f,e,");
}

TEST_CASE("a perf map that is written anew is read anew") {
  Jit jit;
  jit.append("1000 10 old\n");
  REQUIRE(jit.name_at(0x1000) == "old");
  jit.truncate();
  SUBCASE("shorter") {
    jit.end = 0;
    jit.append("20 1 new\n");
  }
  SUBCASE("longer") {
    jit.end = 0;
    jit.append("20 1 new\n3000 10 and more\n");
  }
  SUBCASE("from the writer's old place") { jit.append("20 1 new\n"); }
  CHECK(jit.name_at(0x1000) == "");
  CHECK(jit.name_at(0x20) == "new");
}

TEST_CASE("replaced code takes no memory, and past the limit the oldest names go") {
  Jit jit(10000);
  jit.append("10 1 oldest\n");
  for (int count = 0; count < 1000; count++) jit.append(std::to_string(100 + count % 7) + " 3 replaced\n");
  CHECK(jit.name_at(0x10) == "oldest");
  for (int address = 2000; address >= 1000; address--) jit.append(std::to_string(address) + " 1 fresh\n");
  CHECK(jit.name_at(0x10) == "");
  CHECK(jit.name_at(0x2000) == "");
  CHECK(jit.name_at(0x1010) == "fresh");
}

}  // namespace
}  // namespace isometer
