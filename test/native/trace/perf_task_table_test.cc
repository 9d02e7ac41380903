#include <doctest/doctest.h>

#include "trace/perf/task_table.h"

namespace isometer {
namespace {

constexpr int32_t kPid = 42;

// Records about one process, in orders that real processes give too seldom for a test to wait for them.
struct Script {
  template <typename... Fields>
  static std::string pack(Fields... fields) {
    return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
  }

  int64_t add(uint32_t type, uint16_t misc, const std::string& body) {
    std::string rest = body + pack(kPid, kPid, ++time_ns, uint64_t{1});
    std::string record = pack(type, misc, static_cast<uint16_t>(8 + rest.size())) + rest;
    table.apply({time_ns, std::as_bytes(std::span(record))});
    return time_ns;
  }

  void fork() { add(PERF_RECORD_FORK, 0, pack(kPid, 1, kPid, 1, time_ns)); }
  void exit() { add(PERF_RECORD_EXIT, 0, pack(kPid, 1, kPid, 1, time_ns)); }
  int64_t exec() { return add(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, pack(kPid, kPid, uint64_t{0})); }

  // What /proc showed when it was read on account of this exec.
  void note(int64_t exec_ns, const std::string& arguments, bool has_outlived_exit = false) {
    std::string bytes =
        pack(int64_t{kPid}, exec_ns, int64_t{1000}, int64_t{has_outlived_exit}, kUnknown) + arguments;
    table.apply({++time_ns, std::as_bytes(std::span(bytes)), true});
  }

  // Those of each exec, in brackets.
  std::string arguments() const {
    std::string all;
    for (const PendingEvent& entry : table.pending) {
      if (entry.exec) all += "[" + entry.exec->arguments + "]";
    }
    return all;
  }

  // The times of the exits that a listener would be given.
  std::vector<int64_t> take_exits() {
    std::vector<int64_t> times;
    while (!table.pending.empty()) {
      PendingEvent entry = table.take_pending();
      if (entry.process && !entry.is_withdrawn()) times.push_back(entry.event.time_ns);
    }
    return times;
  }

  TaskTable table{true};
  int64_t time_ns = 0;
};

TEST_CASE("arguments that were read after a later exec are given to neither") {
  Script script;
  script.fork();
  script.note(script.exec(), "in time");
  int64_t second = script.exec();
  script.exec();
  script.note(second, "either");
  CHECK(script.arguments() == "[in time][][]");
}

TEST_CASE("arguments that were read after an exit may be another process's") {
  Script script;
  script.fork();
  int64_t exec = script.exec();
  script.exit();
  script.note(exec, "unknown");
  script.fork();
  script.note(exec, "the new parent's");
  script.exec();
  script.note(exec, "the new process's");
  CHECK(script.arguments() == "[][]");
}

TEST_CASE("an exit that its process outlives is given once, at the last time that the process was seen") {
  Script script;
  script.fork();
  int64_t exec = script.exec();
  script.exit();
  script.note(exec, "sudo", true);
  script.note(exec, "sudo", true);
  CHECK(script.arguments() == "[sudo]");
  CHECK(script.take_exits() == std::vector{script.time_ns});
  script.note(exec, "sudo", true);
  CHECK(script.take_exits().empty());
}

TEST_CASE("an exit is not put off past the next use of its pid") {
  Script script;
  script.fork();
  int64_t exec = script.exec();
  script.exit();
  int64_t exit = script.time_ns;
  script.fork();
  script.note(exec, "another's", true);
  CHECK(script.arguments() == "[]");
  CHECK(script.take_exits() == std::vector{exit});
}

TEST_CASE("arguments that were read after a loss may be those of an exec that was lost") {
  Script script;
  script.fork();
  script.note(script.exec(), "before");
  int64_t whole_until_ns = script.time_ns;
  script.note(script.exec(), "during");
  int64_t unread = script.exec();
  script.table.distrust_notes(whole_until_ns);
  script.note(unread, "after");
  script.note(script.exec(), "anew");
  CHECK(script.arguments() == "[before][][][anew]");
}

}  // namespace
}  // namespace isometer
