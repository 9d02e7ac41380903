#include "cgroup/stat_files.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

using namespace isometer;

TEST_CASE("memory.stat is read by key, in any order, among keys that look alike") {
  std::mt19937_64 random(3);
  for (int round = 0; round < 500; round++) {
    uint64_t anon = random() >> 11, file = random() >> 11;
    std::vector<std::string> lines{"anon " + std::to_string(anon),
                                   "file " + std::to_string(file),
                                   "anon_thp 1",
                                   "inactive_anon 2",
                                   "file_dirty 3",
                                   "new_key a b",
                                   ""};
    std::shuffle(lines.begin(), lines.end(), random);
    std::string text;
    for (const std::string& line : lines) text += line + "\n";
    Row row;
    parse_memory_stat_v2(text, row);
    REQUIRE(row[kAnonBytes] == anon);
    REQUIRE(row[kFileBytes] == file);
    REQUIRE(std::isnan(row[kMappedFileBytes]));
    REQUIRE(std::isnan(row[kWorkingSetBytes]));
  }
}

TEST_CASE("kernel memory is added up where the kernel gives no total") {
  Row row;
  parse_memory_stat_v2("kernel_stack 1\nslab 20\nslab_reclaimable 15\npagetables 300\n", row);
  CHECK(row[kKernelBytes] == 321);
}

TEST_CASE("user and system time come together or not at all") {
  for (const char* system :
       {"", "system_usec\n", "system_usec -1\n", "system_usec 1x\n", "system_usec 18446744073709551616\n"}) {
    Row row;
    parse_cpu_time_v2(std::string("user_usec 5\n") + system, row);
    CHECK(std::isnan(row[kUserSeconds]));
    CHECK(std::isnan(row[kSystemSeconds]));
  }
}

TEST_CASE("a pressure file may lack its full line") {
  const char* text = "some avg10=1.00 avg60=2.00 avg300=3.00 total=2500000\n";
  CHECK(parse_stall_seconds(text, "some") == 2.5);
  CHECK(std::isnan(parse_stall_seconds(text, "full")));
  CHECK(std::isnan(parse_stall_seconds("some total=\n", "some")));
}
