#include "proc/registry.h"

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <map>

namespace isometer {
namespace {

// Gives no readings, and only the events that the test makes up.
struct ScriptedFeed final : ProcessFeed {
  bool reports_release() const override { return true; }
  int follow(pid_t) override { return 0; }
  bool take_readings(Listener&) override { return false; }
  uint64_t take_events(Listener& listener) override {
    if (--calls_before_script == 0) script(listener);
    return 0;
  }

  int calls_before_script = 0;
  std::function<void(Listener&)> script;
};

void wait_until_zombie(pid_t pid) {
  siginfo_t info;
  waitid(P_PID, pid, &info, WEXITED | WNOWAIT);
}

TEST_CASE("a zombie counts once if its parent reaps it and exits in the middle of a reading") {
  int has_zombie[2], may_reap[2];
  REQUIRE((pipe(has_zombie) == 0 && pipe(may_reap) == 0));
  char byte = 0;
  pid_t parent = fork();
  if (parent == 0) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    wait_until_zombie(child);
    _exit(write(has_zombie[1], &byte, 1) != 1 || read(may_reap[0], &byte, 1) != 1 || wait(nullptr) != child);
  }
  REQUIRE(read(has_zombie[0], &byte, 1) == 1);

  ProcessRegistry registry({.root = parent});
  std::map<uint64_t, int64_t> faults;
  auto take_reading = [&] {
    CHECK(registry.read() == 0);
    for (const Member* member : registry.changed())
      faults[member->id] = (member->own + member->unseen)[kMinorFaultCount];
  };
  take_reading();
  auto feed = std::make_unique<ScriptedFeed>();
  // A reading takes events before it polls, and again after.
  feed->calls_before_script = 2;
  feed->script = [&](ProcessFeed::Listener& listener) {
    CHECK(write(may_reap[1], &byte, 1) == 1);
    wait_until_zombie(parent);
    ProcessEvent exit;
    exit.kind = ProcessEvent::kExit;
    exit.pid = parent;
    exit.time_ns = now_ns();
    listener.on_event(exit);
  };
  registry.use(std::move(feed));
  take_reading();
  take_reading();

  rusage usage{};
  REQUIRE(wait4(parent, nullptr, 0, &usage) == parent);
  REQUIRE(faults.size() == 2);
  CHECK(faults[1] + faults[2] == usage.ru_minflt);
  for (int end : {has_zombie[0], has_zombie[1], may_reap[0], may_reap[1]}) close(end);
}

}  // namespace
}  // namespace isometer
