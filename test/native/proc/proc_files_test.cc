#include "proc/proc_files.h"

#include <doctest/doctest.h>

#include <random>
#include <string>

using namespace isometer;

namespace {

const std::string kUpToStart = " S 7 8 9 0 -1 4194304 101 3 0 0 14 15 16 17 20 0 2 0 2222";
const std::string kAfterName =
    kUpToStart + " 8192 240 18446744073709551615 1 1 0 0 0 0 0 0 0 0 0 0 17 1 0 0 0 0 0\n";

}  // namespace

TEST_CASE("stat fields are the same whatever the name") {
  std::mt19937 random(1);
  const std::string alphabet = "() \nZ019-\xe8\xa1";
  for (int round = 0; round < 2000; round++) {
    std::string name(random() % 16, ' ');
    for (char& byte : name) byte = alphabet[random() % alphabet.size()];
    CAPTURE(name);
    std::optional<ProcessStat> stat = parse_process_stat("42 (" + name + ")" + kAfterName);
    REQUIRE(stat);
    std::vector<int64_t> fields{stat->state,
                                stat->parent,
                                stat->session,
                                stat->user_ticks,
                                stat->system_ticks,
                                stat->reaped_user_ticks,
                                stat->reaped_system_ticks,
                                stat->threads,
                                stat->start_ticks};
    REQUIRE(fields == std::vector<int64_t>{'S', 7, 9, 14, 15, 16, 17, 2, 2222});
  }
}

TEST_CASE("a stat line that is cut short or malformed is refused") {
  std::string line = "42 (a)" + kUpToStart;
  for (size_t length = 0; length <= line.size(); length++)
    CHECK_FALSE(parse_process_stat(line.substr(0, length)));
  CHECK_FALSE(parse_process_stat("42 (a) S 7x" + kAfterName.substr(4)));
  CHECK_FALSE(parse_process_stat("42 (a) S 99999999999999999999" + kAfterName.substr(4)));
}

TEST_CASE("statm gives the virtual, resident and file pages") {
  auto memory = parse_process_memory("2774 836 400 6 0 120 0\n");
  REQUIRE(memory);
  CHECK(std::vector{memory->virtual_pages, memory->resident_pages, memory->file_pages} ==
        std::vector<int64_t>{2774, 836, 400});
  CHECK_FALSE(parse_process_memory("2774 836"));
  CHECK_FALSE(parse_process_memory("2774 -1 400 6 0 120 0\n"));
}

TEST_CASE("io takes bytes of storage, not characters or cancelled writes") {
  auto io = parse_process_io("rchar: 1\nwchar: 2\ncancelled_write_bytes: 5\nread_bytes: 3\nwrite_bytes: 4\n");
  REQUIRE(io);
  CHECK(io->read_bytes == 3);
  CHECK(io->write_bytes == 4);
  CHECK_FALSE(parse_process_io("rchar: 1\nread_bytes: 3\n"));
}

TEST_CASE("children are appended, and only real pids") {
  std::vector<pid_t> children{1};
  parse_children("20 0 x -4 31 ", children);
  CHECK(children == std::vector<pid_t>{1, 20, 31});
}
