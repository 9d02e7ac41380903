#include <doctest/doctest.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "os/clock.h"
#include "os/files.h"
#include "os/unique_fd.h"
#include "proc/process_feed.h"

namespace isometer {
namespace {

using namespace std::string_literals;
using enum ProcessEvent::Kind;

bool is_linux_at_least(int major, int minor) {
  utsname system;
  uname(&system);
  std::pair<int, int> version;
  sscanf(system.release, "%d.%d", &version.first, &version.second);
  return version >= std::pair(major, minor);
}

// Memory that a child writes and its parent reads.
template <typename Value>
std::shared_ptr<Value> share() {
  void* memory = mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return {new (memory) Value{}, [](Value* value) { munmap(value, sizeof(Value)); }};
}

struct Gate {
  Gate() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) abort();
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }

  void open() const {
    if (write(writer.get(), "", 1) != 1) abort();
  }
  void wait() const {
    char byte;
    if (read(reader.get(), &byte, 1) != 1) abort();
  }

  UniqueFd reader, writer;
};

pid_t spawn(const std::function<void()>& body) {
  pid_t pid = fork();
  if (pid != 0) return pid;
  body();
  _exit(0);
}

// Returns the CPU time of the child and of those that it reaped.
int64_t reap(pid_t pid) {
  rusage usage{};
  wait4(pid, nullptr, 0, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kNanosPerSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

[[noreturn]] void execute(std::vector<std::string> words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  _exit(127);
}

void spin(int64_t nanos) {
  for (int64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + nanos; now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
    continue;
}

void stay_on_this_cpu() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
}

// A child that waits to be released.
struct Held {
  explicit Held(const std::function<void()>& body)
      : pid(spawn([&] {
          gate.wait();
          body();
        })) {}
  ~Held() {
    if (waitpid(pid, nullptr, WNOHANG) != 0) return;
    kill(pid, SIGKILL);
    reap(pid);
  }

  int64_t run() const {
    gate.open();
    return reap(pid);
  }

  Gate gate;
  pid_t pid;
};

struct Seen : ProcessEvent {
  std::string words;
};

struct Trace final : ProcessFeed::Listener {
  explicit Trace(bool follows_host = false, bool reads_arguments = true)
      : feed(isometer_open_process_feed({ProcessFeedOptions::kPerf, follows_host, reads_arguments},
                                        failure)) {}

  // Only a refusal by the kernel excuses a test.
  bool is_refused() const {
    if (feed) return false;
    REQUIRE(failure.what == "perf_event_open"s);
    REQUIRE(failure.error != EINVAL);
    MESSAGE("not checked: this user may not open these perf events");
    return true;
  }

  void on_event(const ProcessEvent& event) override {
    events.push_back({event, std::string(event.arguments)});
  }
  void on_reading(const ProcessReading&) override {}

  uint64_t take() { return feed->take_events(*this); }

  // Returns the CPU time of the whole tree.
  int64_t run(const Held& child) {
    REQUIRE(feed->follow(child.pid) == 0);
    int64_t cpu_ns = child.run();
    CHECK(take() == 0);
    return cpu_ns;
  }

  std::vector<Seen> of(ProcessEvent::Kind kind, pid_t pid = 0) const {
    std::vector<Seen> found;
    for (const Seen& event : events) {
      if (event.kind == kind && (!pid || event.pid == pid)) found.push_back(event);
    }
    return found;
  }

  Seen only(ProcessEvent::Kind kind, pid_t pid) const {
    REQUIRE(of(kind, pid).size() == 1);
    return of(kind, pid)[0];
  }

  FeedFailure failure;
  std::unique_ptr<ProcessFeed> feed;
  std::vector<Seen> events;
};

// Many kernels before 6.19, such as Debian's 6.1.195, write no record of an inherited count when a task
// exits.
bool kernel_reports_inherited_counts() {
  auto has_record = share<bool>();
  reap(spawn([&] {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.exclude_kernel = 1;
    // This one keeps the kernel from giving the child the original of the next.
    syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    attributes.inherit = attributes.inherit_stat = 1;
    int event = syscall(SYS_perf_event_open, &attributes, 0, sched_getcpu(), -1, 0);
    void* ring = mmap(nullptr, 2 * sysconf(_SC_PAGESIZE), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    reap(spawn([] {}));
    *has_record = ring != MAP_FAILED && static_cast<perf_event_mmap_page*>(ring)->data_head > 0;
  }));
  if (!*has_record) MESSAGE("not checked: this kernel does not give the CPU time of a task that exits");
  return *has_record;
}

// A task clock stops before its process is torn down. On a virtual machine it may also hold stolen time, of
// which the feed knows only the host's share.
void check_cpu(const Seen& exit, int64_t spun_ns, int64_t true_ns) {
  static const bool is_reported = kernel_reports_inherited_counts();
  if (is_reported) CHECK(exit.use.cpu_ns >= spun_ns * 0.6);
  CHECK(exit.use.cpu_ns <= true_ns * 1.2 + 10 * kNanosPerMilli);
}

size_t count_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

UniqueFd count_page_faults(pid_t pid) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
  attributes.inherit = attributes.exclude_kernel = 1;
  return UniqueFd(syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

int64_t read_count(const UniqueFd& counter) {
  int64_t count = 0;
  return read(counter.get(), &count, sizeof count) > 0 ? count : -1;
}

const std::vector<std::string> kLoop = {"sh", "-c",
                                        "i=0; while [ $i -lt 200 ]; do /bin/true $i; i=$((i+1)); done"};

TEST_CASE("the perf feed gives every brief process once, in order, with its own arguments or none") {
  for (bool follows_host : {false, true}) {
    CAPTURE(follows_host);
    Held shell([] { execute(kLoop); });
    Trace trace(follows_host);
    if (trace.is_refused()) return;
    int64_t start_ns = now_ns();
    REQUIRE(trace.feed->follow(shell.pid) == 0);
    trace.run(shell);
    int number = 0;
    for (const Seen& fork : trace.of(kFork)) {
      if (fork.parent != shell.pid) continue;
      Seen exec = trace.only(kExec, fork.pid), exit = trace.only(kExit, fork.pid);
      CHECK((start_ns < fork.time_ns && fork.time_ns < exec.time_ns && exec.time_ns < exit.time_ns));
      CHECK(exec.name.data() == "true"s);
      CHECK((exec.words.empty() || exec.words == "/bin/true\0"s + std::to_string(number) + '\0'));
      CHECK(exit.parent == shell.pid);
      CHECK((exit.wait_status == 0 || exit.wait_status == kUnknown));
      CHECK((exit.use.cpu_ns == kUnknown || !follows_host));
      number++;
    }
    CHECK(number == 200);
    CHECK(trace.only(kExit, shell.pid).time_ns < now_ns());
    if (!follows_host) CHECK(std::ranges::is_sorted(trace.events, {}, &Seen::time_ns));
  }
}

TEST_CASE("the perf feed never gives an exec the arguments of a later one") {
  std::vector<std::string> words(100, "env");
  words.push_back("true");
  Held child([&] { execute(words); });
  Trace trace;
  if (trace.is_refused()) return;
  trace.run(child);
  std::vector<Seen> execs = trace.of(kExec, child.pid);
  REQUIRE(execs.size() == words.size());
  for (size_t index = 0; index < execs.size(); index++) {
    const std::string& given = execs[index].words;
    if (!given.empty()) CHECK(std::ranges::count(given, '\0') == words.size() - index);
  }
}

TEST_CASE("the perf feed gives the arguments and the user of a process that lives long enough") {
  for (bool reads_arguments : {true, false}) {
    // How long is enough depends on the machine's load.
    for (double seconds = 0.05;; seconds *= 2) {
      REQUIRE(seconds < 20);
      std::string script = "sleep " + std::to_string(seconds) + "; :", filler(20000, 'x');
      Held child([&] { execute({"sh", "-c", script, filler}); });
      Trace trace(false, reads_arguments);
      if (trace.is_refused()) return;
      trace.run(child);
      Seen exec = trace.only(kExec, child.pid);
      if (exec.uid == kUnknown) continue;
      CHECK(exec.uid == geteuid());
      CHECK(exec.are_arguments_cut == reads_arguments);
      CHECK(exec.words == ("sh\0-c\0"s + script + '\0' + filler).substr(0, reads_arguments ? 16384 : 0));
      break;
    }
  }
}

TEST_CASE("the perf feed does not end a process at the exec of a set-user-ID program") {
  if (geteuid() != 0) {
    MESSAGE("not checked: only root can take another effective user");
    return;
  }
  for (bool follows_host : {false, true}) {
    // How long is enough depends on the machine's load.
    for (double seconds = 0.1;; seconds *= 2) {
      REQUIRE(seconds < 20);
      // The kernel treats any exec in that way if the effective user is not the real one.
      Held child([&] {
        spin(20 * kNanosPerMilli);
        if (seteuid(61235) == 0) execute({"/bin/sleep", std::to_string(seconds)});
      });
      Trace trace(follows_host);
      if (trace.is_refused()) return;
      REQUIRE(trace.feed->follow(child.pid) == 0);
      int64_t true_ns = child.run();
      int64_t reaped_ns = now_ns();
      for (int round = 0; round < 2; round++) trace.take();
      Seen exec = trace.only(kExec, child.pid), exit = trace.only(kExit, child.pid);
      if (exit.time_ns - exec.time_ns < seconds * kNanosPerSecond / 2 || exec.uid == kUnknown) continue;
      // The feed's thread can be preempted between seeing the process and saying so.
      if (exit.time_ns > reaped_ns) continue;
      CHECK(exit.use.cpu_ns >= 20 * kNanosPerMilli);
      CHECK(exit.use.cpu_ns <= true_ns);
      CHECK(exec.uid == 61235);
      CHECK(exec.words == "/bin/sleep\0"s + std::to_string(seconds) + '\0');
      break;
    }
  }
}

TEST_CASE("the perf feed gives a zombie's status, and from Linux 6.15 that of a process that was reaped") {
  Held succeeds([] {}), fails([] { _exit(3); }), is_killed([] { raise(SIGKILL); }),
      is_reaped([] { _exit(5); });
  Trace trace;
  if (trace.is_refused()) return;
  trace.run(is_reaped);
  CHECK(trace.only(kExit, is_reaped.pid).wait_status == (is_linux_at_least(6, 15) ? 5 << 8 : kUnknown));
  for (auto [child, status] : {std::pair{&succeeds, 0}, {&fails, 3 << 8}, {&is_killed, SIGKILL}}) {
    REQUIRE(trace.feed->follow(child->pid) == 0);
    child->gate.open();
    siginfo_t ignored;
    waitid(P_PID, child->pid, &ignored, WEXITED | WNOWAIT);
    trace.take();
    CHECK(trace.only(kExit, child->pid).wait_status == status);
    CHECK(trace.feed->follow(child->pid) == ESRCH);
  }
  CHECK(trace.feed->follow(is_reaped.pid) == ESRCH);
}

TEST_CASE("the perf feed ends a process at its last thread, with the time of them all") {
  auto last_ns = share<int64_t>();
  Held child([&] {
    std::thread([] { spin(40 * kNanosPerMilli); }).join();
    std::thread([&] {
      while (read_file("/proc/self/stat")->find(") Z ") == std::string::npos) usleep(1000);
      prctl(PR_SET_NAME, "only-a-thread");
      spin(40 * kNanosPerMilli);
      *last_ns = now_ns();
      _exit(0);
    }).detach();
    spin(40 * kNanosPerMilli);
    prctl(PR_SET_NAME, "renamed");
    syscall(SYS_exit, 0);
  });
  Trace trace;
  if (trace.is_refused()) return;
  int64_t true_ns = trace.run(child);
  CHECK(trace.events.size() == 2);
  CHECK(trace.only(kRename, child.pid).name.data() == "renamed"s);
  CHECK(trace.only(kExit, child.pid).time_ns > *last_ns);
  check_cpu(trace.only(kExit, child.pid), 120 * kNanosPerMilli, true_ns);
}

TEST_CASE("the perf feed follows threads that are older than it, through an exec by one of them") {
  Gate started, released;
  pid_t pid = spawn([&] {
    std::thread([] { spin(50 * kNanosPerMilli); }).join();
    std::thread([&] {
      spin(50 * kNanosPerMilli);
      started.open();
      released.wait();
      execute({"sh", "-c", "/bin/true; :"});
    }).join();
  });
  started.wait();
  Trace trace;
  if (trace.feed) CHECK(trace.feed->follow(pid) == 0);
  released.open();
  int64_t true_ns = reap(pid);
  if (trace.is_refused()) return;
  CHECK(trace.take() == 0);
  CHECK(trace.only(kExec, pid).name.data() == "sh"s);
  CHECK(trace.of(kFork).size() == 1);
  CHECK(trace.events.back().pid == pid);
  check_cpu(trace.only(kExit, pid), 100 * kNanosPerMilli, true_ns);
}

TEST_CASE("processes that take turns on a CPU keep their own times, and other counters keep their counts") {
  struct Outcome {
    pid_t busy, idle;
    int64_t busy_ns, idle_ns, inner_faults;
  };
  auto outcome = share<Outcome>();
  auto take_turns = [](const Gate& mine, const Gate& theirs, int64_t nanos) {
    for (int turn = 0; turn < 101; turn++) {
      mine.wait();
      spin(nanos);
      theirs.open();
    }
  };
  Held root([&] {
    stay_on_this_cpu();
    Gate to_root, to_busy, to_idle;
    outcome->busy = spawn([&] {
      // As `perf stat` would, if the workload ran it.
      UniqueFd inner = count_page_faults(0);
      outcome->idle = spawn([&] { take_turns(to_idle, to_root, 0); });
      take_turns(to_busy, to_idle, kNanosPerMilli);
      outcome->idle_ns = reap(outcome->idle);
      outcome->inner_faults = read_count(inner);
    });
    to_root.open();
    take_turns(to_root, to_busy, 0);
    outcome->busy_ns = reap(outcome->busy);
  });
  Trace trace;
  if (trace.is_refused()) return;
  UniqueFd before = count_page_faults(root.pid);
  REQUIRE(trace.feed->follow(root.pid) == 0);
  UniqueFd after = count_page_faults(root.pid);
  int64_t tree_ns = trace.run(root);
  check_cpu(trace.only(kExit, outcome->busy), 101 * kNanosPerMilli, outcome->busy_ns - outcome->idle_ns);
  check_cpu(trace.only(kExit, outcome->idle), 0, outcome->idle_ns);
  check_cpu(trace.only(kExit, root.pid), 0, tree_ns - outcome->busy_ns);
  // One that had been swapped with a clock would hold millions of nanoseconds.
  for (int64_t faults : {read_count(before), read_count(after), outcome->inner_faults}) {
    CHECK((faults > 0 && faults < 20000));
  }
}

TEST_CASE("a process that has the perf feed's events twice is reported once") {
  auto worker = share<pid_t>();
  Gate started, forked, released;
  pid_t root = spawn([&] {
    // A parent that is running when it is followed may be in a fork, so the feed attaches to its child too.
    started.open();
    while (std::atomic_ref(*worker) == 0) continue;
    pid_t child = spawn([&] {
      forked.open();
      released.wait();
      *worker = spawn([] {
        spin(100 * kNanosPerMilli);
        execute({"env", "env", "true"});
      });
      reap(*worker);
    });
    reap(child);
  });
  started.wait();
  Trace trace;
  if (trace.feed) CHECK(trace.feed->follow(root) == 0);
  *worker = -1;
  forked.wait();
  if (trace.feed) trace.take();
  int64_t spent_ns = 0;
  if (clockid_t clock; clock_getcpuclockid(root, &clock) == 0) spent_ns = now_ns(clock);
  released.open();
  int64_t true_ns = reap(root) - spent_ns;
  if (trace.is_refused()) return;
  CHECK(trace.take() == 0);
  CHECK(trace.of(kFork).size() == 2);
  CHECK(trace.of(kExec).size() == 3);
  CHECK(trace.of(kExit).size() == 3);
  check_cpu(trace.only(kExit, *worker), 100 * kNanosPerMilli, true_ns);
}

TEST_CASE("the perf feed counts what a full ring lost, and goes on") {
  if (Trace().is_refused()) return;
  constexpr uint64_t kRenames = 20000;
  struct Outcome {
    uint64_t given, lost, lost_later, exits;
  };
  auto outcome = share<Outcome>();
  // The feed is in a process of its own, which is stopped while the ring fills.
  Gate stopped, renamed, counted;
  pid_t watcher = spawn([&] {
    Held child([&] {
      stay_on_this_cpu();
      stopped.wait();
      for (uint64_t count = 0; count < kRenames; count++) prctl(PR_SET_NAME, "again");
      renamed.open();
      counted.wait();
    });
    Trace trace;
    trace.feed->follow(child.pid);
    child.gate.open();
    raise(SIGSTOP);
    outcome->lost = trace.take();
    outcome->given = trace.events.size();
    counted.open();
    reap(child.pid);
    outcome->lost_later = trace.take();
    outcome->exits = trace.of(kExit).size();
  });
  waitpid(watcher, nullptr, WUNTRACED);
  stopped.open();
  renamed.wait();
  kill(watcher, SIGCONT);
  reap(watcher);
  CHECK(outcome->lost > 0);
  if (is_linux_at_least(6, 0)) CHECK(outcome->given + outcome->lost == kRenames);
  CHECK(outcome->given + outcome->lost_later == kRenames);
  CHECK(outcome->exits == 1);
}

TEST_CASE("the perf feed refuses to take too many descriptors, and gives back those of the dead") {
  if (Trace().is_refused()) return;
  size_t at_start = count_descriptors();
  rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  {
    std::vector<std::unique_ptr<Held>> children;
    for (int count = 0; count < 30; count++) children.push_back(std::make_unique<Held>([] {}));
    Trace trace;
    size_t idle = count_descriptors();
    rlimit lower{static_cast<rlim_t>(200 + 40 * sysconf(_SC_NPROCESSORS_CONF)), limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lower);
    std::map<int, size_t> answers;
    for (const auto& child : children) answers[trace.feed->follow(child->pid)]++;
    setrlimit(RLIMIT_NOFILE, &limit);
    CHECK(answers[0] > 0);
    CHECK(answers[EMFILE] > 0);
    CHECK(answers[0] + answers[EMFILE] == children.size());
    CHECK(count_descriptors() - idle < lower.rlim_cur / 2);
    for (const auto& child : children) child->run();
    // It looks for them once a second.
    usleep(1'001'000);
    trace.take();
    CHECK(trace.of(kExit).size() == answers[0]);
    CHECK(count_descriptors() == idle);
  }
  // The stream's thread closes the last of them.
  for (int tries = 0; tries < 1000 && count_descriptors() != at_start; tries++) usleep(10000);
  CHECK(count_descriptors() == at_start);
}

TEST_CASE("the perf feed shrinks its rings to the limit on locked memory, and then names the limit") {
  auto failure = share<FeedFailure>();
  auto opened = share<int>();
  reap(spawn([&] {
    rlimit none{};
    setrlimit(RLIMIT_MEMLOCK, &none);
    // Root has no limit, and other tests may be using the allowance of nobody.
    if (geteuid() == 0 && (setuid(61234) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)) abort();
    while (*opened < 100 && isometer_open_process_feed({ProcessFeedOptions::kPerf}, *failure)) ++*opened;
  }));
  bool is_default = read_file("/proc/sys/kernel/perf_event_paranoid") == "2\n" &&
                    read_file("/proc/sys/kernel/perf_event_mlock_kb") == "516\n";
  if (!is_default || failure->what == "perf_event_open"s) {
    MESSAGE("not checked: a plain user may not open perf events here, or has another allowance");
    return;
  }
  CHECK(failure->error == EPERM);
  CHECK(std::string_view(failure->what).find("perf_event_mlock_kb") != std::string_view::npos);
  // Only one fits at its full size.
  if (geteuid() == 0) CHECK(*opened > 1);
}

}  // namespace
}  // namespace isometer
