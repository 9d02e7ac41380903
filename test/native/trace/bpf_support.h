#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "os/clock.h"
#include "trace/bpf/bpf_feed.h"

namespace isometer::bpf_test {

inline bool kernel_is_at_least(int major, int minor) {
  utsname names{};
  uname(&names);
  std::pair<int, int> version;
  sscanf(names.release, "%d.%d", &version.first, &version.second);
  return version >= std::pair(major, minor);
}

// It asks the kernel, and never the feed, and says why a test is skipped.
inline bool can_trace() {
  bpf_insn code[] = {{BPF_ALU64 | BPF_MOV, 0, 0, 0, 0}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}};
  bpf_attr load{};
  memset(&load, 0, sizeof load);
  load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
  load.insn_cnt = std::size(code);
  load.insns = reinterpret_cast<uintptr_t>(code);
  load.license = reinterpret_cast<uintptr_t>("GPL");
  const char* lack = nullptr;
  if (!UniqueFd(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load)))
    lack = "the privilege to trace with BPF";
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) lack = "a kernel with BTF";
  if (!kernel_is_at_least(6, 1)) lack = "Linux 6.1";
  if (lack) printf("Skipped a test of the BPF feed, which needs %s\n", lack);
  return !lack;
}

inline void wait_until(const std::function<bool()>& is_done) {
  for (int64_t deadline = now_ns() + 60 * kNanosPerSecond; !is_done(); usleep(2000)) {
    if (now_ns() > deadline) FAIL("waited too long");
  }
}

// As fork, but the child dies with its parent.
inline pid_t fork_dependant() {
  pid_t parent = getpid(), child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The first process of a pid namespace has 0 for a parent.
  if (getppid() != parent && getppid() != 0) _exit(1);
  return 0;
}

// Tells another process to go on.
class Gate {
 public:
  Gate() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) std::abort();
    reading_.reset(ends[0]);
    writing_.reset(ends[1]);
  }
  void open() const {
    if (write(writing_.get(), "", 1) != 1) std::abort();
  }
  void await() const {
    char byte;
    if (TEMP_FAILURE_RETRY(read(reading_.get(), &byte, 1)) != 1) std::abort();
  }

 private:
  UniqueFd reading_, writing_;
};

// A process that runs `body` once it is started. It exits with 1 if a REQUIRE in it fails.
class Child {
 public:
  explicit Child(const std::function<void()>& body) {
    fflush(stdout);
    if ((pid = fork_dependant()) != 0) return;
    gate_.await();
    try {
      body();
    } catch (...) {
      fflush(stdout);
      _exit(1);
    }
    _exit(0);
  }
  ~Child() {
    if (is_reaped_) return;
    kill(pid, SIGKILL);
    reap();
  }

  void start() const { gate_.open(); }
  int reap() {
    int status = -1;
    is_reaped_ = wait4(pid, &status, 0, &usage) == pid;
    return status;
  }
  int run() {
    start();
    return reap();
  }

  pid_t pid = 0;
  rusage usage{};

 private:
  Gate gate_;
  bool is_reaped_ = false;
};

[[noreturn]] inline void exec(std::vector<std::string> words) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  _exit(127);
}

[[noreturn]] inline void sleep_for_ever() {
  for (;;) pause();
}

struct Event : ProcessEvent {
  // A copy of the arguments, with "|" for each zero byte.
  std::string text;
};

struct NoRelease {};

// Some kernels skip a few releases in a thousand, so a scenario that misses its release is run again.
inline void with_release(const std::function<void()>& scenario) {
  for (int attempt = 0; attempt < 4; attempt++) {
    try {
      return scenario();
    } catch (NoRelease) {
    }
  }
  FAIL("no release came");
}

// A feed, and all that it has given.
class Watcher : private ProcessFeed::Listener {
 public:
  explicit Watcher(ProcessFeedOptions options = {.reads_arguments = true}, bpf::Capacity capacity = {}) {
    FeedFailure failure;
    feed.reset(open_bpf_feed(options, failure, capacity));
    REQUIRE_MESSAGE(feed, std::string(failure.what) << ": " << std::string(strerror(failure.error)));
  }
  virtual ~Watcher() = default;

  // Follows a child from its start to its exit, and returns its status.
  int run(Child& child) {
    REQUIRE(feed->follow(child.pid) == 0);
    int status = child.run();
    await_exit(child.pid);
    return status;
  }

  void take_events() { lost = feed->take_events(*this); }
  void await_exit(pid_t pid) {
    wait_until([&] { return take_events(), !of(pid, ProcessEvent::kExit).empty(); });
  }
  // For a scenario of `with_release`.
  Event await_release(pid_t pid) {
    for (int looks = 0; looks < 1000; looks++, usleep(2000)) {
      take_events();
      if (!of(pid, ProcessEvent::kRelease).empty()) return only(pid, ProcessEvent::kRelease);
    }
    throw NoRelease();
  }

  std::map<pid_t, ProcessReading> take_readings() {
    REQUIRE(feed->take_readings(*this));
    return std::exchange(readings_, {});
  }

  std::vector<Event> of(pid_t pid, ProcessEvent::Kind kind) const {
    std::vector<Event> found;
    for (const Event& event : events) {
      if (event.kind == kind && (event.pid == pid || pid == kAny)) found.push_back(event);
    }
    return found;
  }
  Event only(pid_t pid, ProcessEvent::Kind kind) const {
    std::vector<Event> found = of(pid, kind);
    REQUIRE(found.size() == 1);
    return found[0];
  }

  static constexpr pid_t kAny = -1;
  std::unique_ptr<ProcessFeed> feed;
  std::vector<Event> events;
  uint64_t lost = 0;

 private:
  void on_event(const ProcessEvent& event) override {
    events.push_back({event, std::string(event.arguments)});
    std::ranges::replace(events.back().text, '\0', '|');
  }
  void on_reading(const ProcessReading& reading) override { readings_[reading.pid] = reading; }

  std::map<pid_t, ProcessReading> readings_;
};

}  // namespace isometer::bpf_test
