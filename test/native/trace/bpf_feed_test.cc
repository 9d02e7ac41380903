#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>

#include <barrier>
#include <list>
#include <set>
#include <sstream>
#include <thread>

#include "bpf_support.h"
#include "os/files.h"
#include "trace/bpf/field_offsets.h"

namespace isometer::bpf_test {
namespace {

constexpr auto kFork = ProcessEvent::kFork, kExec = ProcessEvent::kExec, kRename = ProcessEvent::kRename,
               kExit = ProcessEvent::kExit;
constexpr int64_t kMiB = 1 << 20;

std::string proc_file(pid_t pid, const char* name) {
  return read_file("/proc/" + std::to_string(pid) + "/" + name).value_or("");
}

// By its number in proc_pid_stat(5).
int64_t stat_field(pid_t pid, int number) {
  std::string text = proc_file(pid, "stat"), word;
  std::istringstream words(text.substr(text.rfind(')') + 2));
  for (int at = 3; at <= number; at++) words >> word;
  return number == 3 ? word[0] : std::stoll(word);
}

int64_t written_bytes(pid_t pid) {
  std::string text = proc_file(pid, "io");
  return std::stoll(text.substr(text.find("\nwrite_bytes:") + 13));
}

int64_t cpu_clock_ns(pid_t pid) {
  clockid_t clock;
  REQUIRE(clock_getcpuclockid(pid, &clock) == 0);
  return now_ns(clock);
}

// A task that has said it is asleep may still have to leave its CPU, which reading this file waits for.
void await_sleep(pid_t pid) {
  for (const std::string& thread : list_directories("/proc/" + std::to_string(pid) + "/task")) {
    wait_until([&] { return !proc_file(std::stoi(thread), "syscall").starts_with("running"); });
  }
}

void spin(int64_t nanos) {
  for (int64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + nanos; now_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
  }
}

void hold_memory(int64_t bytes) {
  REQUIRE(mmap(nullptr, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
}

// Returns what the kernel charged this thread, which is nothing on some file systems.
int64_t write_to_disk(int64_t bytes) {
  rusage before{}, after{};
  getrusage(RUSAGE_THREAD, &before);
  UniqueFd file(open("/var/tmp", O_TMPFILE | O_WRONLY, 0600));
  std::string data(bytes, 'x');
  if (write(file.get(), data.data(), bytes) != bytes) return 0;
  getrusage(RUSAGE_THREAD, &after);
  return (after.ru_oublock - before.ru_oublock) * 512;
}

int64_t cpu_ns_of(const rusage& usage) {
  auto nanos = [](timeval time) { return time.tv_sec * kNanosPerSecond + time.tv_usec * 1000; };
  return nanos(usage.ru_utime) + nanos(usage.ru_stime);
}

TEST_SUITE_BEGIN("bpf");

TEST_CASE("BPF gives each event of a tree in order, and nothing of other processes") {
  if (!can_trace()) return;
  const std::string script = "/bin/true 'a b' ''; (exit 3); kill -TERM $$";
  Child shell([&] { exec({"sh", "-c", script}); }), stranger([] { exec({"true"}); });
  Watcher watcher;
  int64_t began_ns = now_ns();
  stranger.run();
  REQUIRE(watcher.feed->follow(shell.pid) == 0);
  int status = watcher.run(shell);

  CHECK(std::ranges::is_sorted(watcher.events, {}, &Event::time_ns));
  CHECK(watcher.events.front().time_ns >= began_ns);
  CHECK(watcher.events.back().time_ns <= now_ns());
  CHECK(watcher.only(shell.pid, kExec).text == "sh|-c|" + script + "|");
  CHECK(watcher.only(shell.pid, kExit).wait_status == status);
  CHECK(watcher.only(shell.pid, kExit).parent == getpid());
  CHECK(WTERMSIG(status) == SIGTERM);
  std::vector<Event> forks = watcher.of(Watcher::kAny, kFork);
  REQUIRE(forks.size() == 2);
  CHECK(forks[0].parent == shell.pid);
  CHECK(std::string(forks[0].name.data()) == "sh");
  Event ran = watcher.only(forks[0].pid, kExec);
  CHECK(ran.text == "/bin/true|a b||");
  CHECK(std::string(ran.name.data()) == "true");
  CHECK(watcher.only(forks[1].pid, kExit).wait_status == 3 << 8);
  CHECK(watcher.of(Watcher::kAny, kExit).size() == 3);
  CHECK(watcher.of(Watcher::kAny, kRename).empty());
  CHECK(watcher.lost == 0);
  for (pid_t absent : {stranger.pid, 0, -1, INT32_MAX}) CHECK(watcher.feed->follow(absent) == ESRCH);
}

TEST_CASE("BPF gives arguments of any length, cuts the longest, and reads none unless asked") {
  if (!can_trace()) return;
  Watcher watcher;
  for (size_t bytes : {128, 129, 1024, 1025, 4096, 4097, 16384, 16385, 100'000}) {
    std::string word(bytes - 6, 'w');
    Child child([&] { exec({"true", word}); });
    watcher.run(child);
    Event event = watcher.only(child.pid, kExec);
    CHECK(event.text == ("true|" + word + "|").substr(0, kMostArgumentBytes));
    CHECK(event.are_arguments_cut == (bytes > kMostArgumentBytes));
  }
  Child child([] { exec({"sh", "-c", "(exit 1); true"}); });
  Watcher discreet({.reads_arguments = false});
  discreet.run(child);
  CHECK(discreet.of(Watcher::kAny, kExit).size() == 2);
  for (const Event& event : discreet.events) CHECK(event.text.empty());
}

TEST_CASE("BPF gives a process's new name, user and title") {
  if (!can_trace()) return;
  // The title is longer than the arguments were, so it runs on into the environment.
  std::string title(proc_file(getpid(), "cmdline").size() + 5, 't');
  Child child([&] {
    std::thread([] { prctl(PR_SET_NAME, "only a thread"); }).join();
    REQUIRE(seteuid(geteuid() == 0 ? 1234 : geteuid()) == 0);
    prctl(PR_SET_NAME, "backend");
    strcpy(program_invocation_name, title.c_str());
  });
  Watcher watcher;
  REQUIRE(watcher.run(child) == 0);
  CHECK(std::string(watcher.only(child.pid, kRename).name.data()) == "backend");
  Event exit = watcher.only(child.pid, kExit);
  CHECK(exit.uid == (geteuid() == 0 ? 1234 : geteuid()));
  CHECK(exit.text == (kernel_is_at_least(6, 16) || !exit.text.empty() ? title + "|" : ""));
}

TEST_CASE("BPF ends a process once, when its last thread ends") {
  if (!can_trace()) return;
  Watcher watcher;
  SUBCASE("with threads that race to exit") {
    for (int round = 0; round < 40; round++) {
      Child child([] {
        std::barrier ready(8);
        for (int thread = 1; thread < 8; thread++)
          std::thread([&] { ready.arrive_and_wait(), _exit(7); }).detach();
        ready.arrive_and_wait();
        _exit(7);
      });
      watcher.run(child);
      Event exit = watcher.only(child.pid, kExit);
      CHECK(exit.wait_status == 7 << 8);
      CHECK(exit.use.minor_faults > 0);
      CHECK(exit.use.peak_rss_bytes > 0);
    }
  }
  SUBCASE("with a main thread that exits first") {
    Gate go_on;
    Child child([&] {
      std::thread([&] { go_on.await(), syscall(SYS_exit, 5); }).detach();
      syscall(SYS_exit, 4);
    });
    REQUIRE(watcher.feed->follow(child.pid) == 0);
    child.start();
    wait_until([&] { return stat_field(child.pid, 3) == 'Z'; });
    ProcessReading reading = watcher.take_readings().at(child.pid);
    CHECK(reading.threads == 1);
    CHECK(reading.rough_rss_pages > 0);
    watcher.take_events();
    CHECK(watcher.events.empty());
    go_on.open();
    int status = child.reap();
    watcher.await_exit(child.pid);
    CHECK(watcher.only(child.pid, kExit).wait_status == status);
  }
  SUBCASE("with an exec from another thread") {
    with_release([&] {
      watcher.events.clear();
      Child child([] {
        spin(20 * kNanosPerMilli);
        std::thread([] { exec({"sh", "-c", "/bin/sleep 0.1; exit 9"}); }).join();
      });
      watcher.run(child);
      CHECK(watcher.only(child.pid, kExec).text.starts_with("sh|-c|"));
      CHECK(watcher.of(Watcher::kAny, kFork).at(0).parent == child.pid);
      CHECK(watcher.only(child.pid, kExit).wait_status == 9 << 8);
      Event release = watcher.await_release(child.pid);
      CHECK(release.time_ns > watcher.only(child.pid, kExit).time_ns);
      CHECK(release.use.cpu_ns >= 20 * kNanosPerMilli);
    });
  }
}

TEST_CASE("BPF's figures at release are those that wait4 gives") {
  if (!can_trace()) return;
  for (int threads : {0, 3}) {
    with_release([&] {
      Child child([&] {
        for (int thread = 0; thread < threads; thread++) std::thread(spin, 10 * kNanosPerMilli).join();
        spin(10 * kNanosPerMilli);
      });
      Watcher watcher;
      REQUIRE(watcher.feed->follow(child.pid) == 0);
      child.start();
      wait_until([&] { return stat_field(child.pid, 3) == 'Z' && stat_field(child.pid, 20) == 1; });
      await_sleep(child.pid);
      CHECK(watcher.take_readings().at(child.pid).threads == 0);
      child.reap();
      ProcessUse use = watcher.await_release(child.pid).use;
      // wait4 rounds each of two times down to a microsecond.
      CHECK(use.cpu_ns - cpu_ns_of(child.usage) >= 0);
      CHECK(use.cpu_ns - cpu_ns_of(child.usage) < 2000);
      CHECK(use.minor_faults == child.usage.ru_minflt);
      CHECK(use.major_faults == child.usage.ru_majflt);
      CHECK(watcher.only(child.pid, kExit).use.cpu_ns <= use.cpu_ns);
    });
  }
}

TEST_CASE("BPF's peak of memory is a process's own") {
  if (!can_trace()) return;
  Watcher watcher;
  int64_t our_mib = stat_field(getpid(), 24) * getpagesize() / kMiB;
  auto dd = [](int64_t mib) {
    exec({"dd", "if=/dev/zero", "of=/dev/null", "count=1", "status=none", "bs=" + std::to_string(mib) + "M"});
  };
  // Before Linux 6.16, a peak that is below what the process inherited cannot be known.
  auto check_small_peak = [&](Child& child, int64_t least_mib) {
    watcher.run(child);
    int64_t peak = watcher.only(child.pid, kExit).use.peak_rss_bytes;
    CHECK(child.usage.ru_maxrss * 1024 > 60 * kMiB);
    if (peak == kUnknown && !kernel_is_at_least(6, 16)) return;
    CHECK(peak >= least_mib * kMiB);
    CHECK(peak < (least_mib + 16) * kMiB);
  };
  SUBCASE("when it is above its parent's") {
    Child child([&] { dd(our_mib + 32); });
    watcher.run(child);
    int64_t peak = watcher.only(child.pid, kExit).use.peak_rss_bytes;
    CHECK(double(peak) == doctest::Approx(child.usage.ru_maxrss * 1024.0).epsilon(0.01));
  }
  SUBCASE("when it is below") {
    Child child([&] { hold_memory(64 * kMiB), dd(24); });
    check_small_peak(child, 16);
  }
  SUBCASE("when it was reached before a second exec") {
    Child child([&] {
      hold_memory(96 * kMiB);
      exec({"perl", "-e", "vec($buffer, 24 << 20, 8) = 1; exec 'true'"});
    });
    check_small_peak(child, 20);
  }
  SUBCASE("and is unknown when it only borrowed its parent's") {
    Child child([] {
      if (vfork() == 0) _exit(0);
    });
    watcher.run(child);
    pid_t borrower = watcher.only(Watcher::kAny, kFork).pid;
    watcher.await_exit(borrower);
    CHECK(watcher.only(borrower, kExit).use.peak_rss_bytes == kUnknown);
  }
}

TEST_CASE("BPF keeps a process's I/O apart from its reaped children's") {
  if (!can_trace()) return;
  if (write_to_disk(4096) == 0)
    return void(puts("Skipped a test of the BPF feed, which needs /var/tmp on a disk"));
  with_release([] {
    Gate written, go_on;
    Child child([&] {
      std::thread([] { write_to_disk(kMiB); }).join();
      written.open(), go_on.await();
      Child([] { write_to_disk(8 * kMiB); }).run();
      std::thread([] { write_to_disk(2 * kMiB); }).join();
      std::barrier done(5);
      for (int thread = 0; thread < 4; thread++)
        std::thread([&] { write_to_disk(kMiB), done.arrive_and_wait(), sleep_for_ever(); }).detach();
      done.arrive_and_wait();
      written.open(), go_on.await();
    });
    child.start();
    written.await();
    Watcher watcher;
    REQUIRE(watcher.feed->follow(child.pid) == 0);
    go_on.open(), written.await();
    int64_t total = written_bytes(child.pid);
    ProcessUse living = watcher.take_readings().at(child.pid).use;
    go_on.open();
    child.reap();
    ProcessUse released = watcher.await_release(child.pid).use;
    for (ProcessUse use : {living, watcher.only(child.pid, kExit).use, released}) {
      // A file system also charges a few blocks for each file.
      CHECK(use.write_bytes / kMiB == 7);
      CHECK(use.reaped_write_bytes / kMiB == 8);
    }
    CHECK(living.write_bytes + living.reaped_write_bytes == total);
  });
}

TEST_CASE("BPF reads only the processes that changed, and agrees with their clocks and /proc") {
  if (!can_trace()) return;
  Gate go_on, worked;
  Child threaded([&] {
    std::thread(spin, 5 * kNanosPerMilli).join();
    Child([] { spin(30 * kNanosPerMilli); }).run();
    std::thread([&] {
      for (;;) worked.open(), go_on.await();
    }).join();
  });
  Child single([] { exec({"sleep", "1000"}); });
  Watcher watcher;
  for (Child* child : {&threaded, &single}) {
    REQUIRE(watcher.feed->follow(child->pid) == 0);
    child->start();
  }
  worked.await();
  wait_until([&] { return proc_file(single.pid, "comm") == "sleep\n" && stat_field(single.pid, 3) == 'S'; });
  auto check = [&](const ProcessReading& reading) {
    int64_t tick_ns = kNanosPerSecond / sysconf(_SC_CLK_TCK);
    CHECK(reading.use.cpu_ns == cpu_clock_ns(reading.pid));
    CHECK(reading.parent == getpid());
    CHECK(reading.uid == geteuid());
    CHECK(reading.use.minor_faults == stat_field(reading.pid, 10));
    CHECK(reading.use.reaped_minor_faults == stat_field(reading.pid, 11));
    CHECK(reading.use.major_faults == stat_field(reading.pid, 12));
    CHECK(reading.use.reaped_user_ns / tick_ns == stat_field(reading.pid, 16));
    CHECK(reading.use.reaped_system_ns / tick_ns == stat_field(reading.pid, 17));
    CHECK(reading.threads == stat_field(reading.pid, 20));
  };
  await_sleep(threaded.pid), await_sleep(single.pid);
  auto readings = watcher.take_readings();
  check(readings.at(threaded.pid));
  check(readings.at(single.pid));
  CHECK(readings.at(threaded.pid).use.reaped_minor_faults > 0);

  for (int round = 0; round < 4; round++) {
    CHECK(watcher.take_readings().empty());
    go_on.open(), worked.await();
    await_sleep(threaded.pid);
    readings = watcher.take_readings();
    CHECK(readings.size() == 1);
    check(readings.at(threaded.pid));
  }
}

TEST_CASE("BPF notices that a sleeper has lost memory") {
  if (!can_trace()) return;
  UniqueFd file(memfd_create("pages", MFD_CLOEXEC));
  REQUIRE(ftruncate(file.get(), 32 * kMiB) == 0);
  Gate mapped;
  Child child([&] {
    mmap(nullptr, 32 * kMiB, PROT_READ, MAP_SHARED | MAP_POPULATE, file.get(), 0);
    mapped.open(), sleep_for_ever();
  });
  Watcher watcher;
  REQUIRE(watcher.feed->follow(child.pid) == 0);
  child.start(), mapped.await();
  await_sleep(child.pid);
  ProcessReading before = watcher.take_readings().at(child.pid);
  REQUIRE(ftruncate(file.get(), 0) == 0);
  ProcessReading after = watcher.take_readings().at(child.pid);
  CHECK(after.use.cpu_ns == before.use.cpu_ns);
  CHECK((before.rough_rss_pages - after.rough_rss_pages) * getpagesize() > 16 * kMiB);
}

TEST_CASE("BPF counts each record that overflows its ring, and still reads every process") {
  if (!can_trace()) return;
  // More than one run of the program can give.
  static constexpr size_t kSleepers = bpf::kReadingsPerRun + 20;
  // The feed's owner is stopped during the storm, so that nothing drains the ring.
  Child owner([] {
    Gate done;
    Child storm([&] {
      kill(getppid(), SIGSTOP);
      for (const std::string& thread : list_directories("/proc/" + std::to_string(getppid()) + "/task"))
        wait_until([&] { return stat_field(std::stoi(thread), 3) == 'T'; });
      for (size_t count = 0; count < kSleepers; count++) {
        if (fork_dependant() == 0) sleep_for_ever();
      }
      kill(getppid(), SIGCONT);
      done.open(), sleep_for_ever();
    });
    size_t page_bytes = getpagesize();
    Watcher watcher({}, {.ring_bytes = static_cast<uint32_t>(page_bytes)});
    REQUIRE(watcher.feed->follow(storm.pid) == 0);
    storm.start(), done.await();
    watcher.take_events();
    REQUIRE(watcher.events.size() <= page_bytes / sizeof(bpf::Record));
    REQUIRE(watcher.events.size() + watcher.lost == kSleepers);
    REQUIRE(watcher.take_readings().size() == kSleepers + 1);
  });
  CHECK(owner.run() == 0);
}

TEST_CASE("BPF counts each process that does not fit in its map") {
  if (!can_trace()) return;
  Gate done;
  Child parent([&] {
    std::list<Child> children;
    while (children.size() < 10) children.emplace_back(sleep_for_ever);
    done.open(), sleep_for_ever();
  });
  Watcher watcher({}, {.processes = 4});
  REQUIRE(watcher.feed->follow(parent.pid) == 0);
  parent.start(), done.await();
  watcher.take_events();
  CHECK(watcher.events.size() == 3);
  CHECK(watcher.lost == 7);
  CHECK(watcher.feed->follow(getpid()) == ENOSPC);
}

TEST_CASE("BPF follows all of its own pid namespace, by its own pids, and nothing outside") {
  if (!can_trace()) return;
  if (Child([] { REQUIRE(unshare(CLONE_NEWPID) == 0); }).run() != 0)
    return void(puts("Skipped a test of the BPF feed, which needs a pid namespace"));
  Gate opened, go_on;
  Child outside([&] {
    REQUIRE(unshare(CLONE_NEWPID) == 0);
    Child init([&] {
      Watcher watcher({.follows_host = true, .reads_arguments = true});
      opened.open(), go_on.await();
      REQUIRE(watcher.feed->follow(1) == 0);
      // Its lookup in a tree of one level comes round to pid 1.
      REQUIRE(watcher.feed->follow(65) == ESRCH);
      Child nested([] {
        REQUIRE(unshare(CLONE_NEWPID) == 0);
        Child([] { exec({"true"}); }).run();
      });
      nested.run();
      watcher.await_exit(nested.pid);
      REQUIRE(watcher.of(Watcher::kAny, kFork).size() == 2);
      REQUIRE(watcher.only(nested.pid, kFork).parent == 1);
      REQUIRE(watcher.only(nested.pid + 1, kFork).parent == nested.pid);
      REQUIRE(watcher.only(nested.pid + 1, kExec).text == "true|");
      REQUIRE(watcher.take_readings().at(1).parent == 0);
    });
    REQUIRE(init.run() == 0);
  });
  outside.start(), opened.await();
  Child([] { exec({"true"}); }).run();
  go_on.open();
  CHECK(outside.reap() == 0);
}

TEST_CASE("BPF leaves nothing in the kernel when its owner is killed, though the owner's child lives on") {
  if (!can_trace()) return;
  using Object = std::pair<bpf_cmd, uint32_t>;
  auto exists = [](Object object) {
    bpf_attr search;
    memset(&search, 0, sizeof search);
    search.start_id = object.second - 1;
    return syscall(SYS_bpf, object.first, &search, sizeof search) == 0 && search.next_id == object.second;
  };
  errno = 0;
  if (!exists({BPF_MAP_GET_NEXT_ID, 1}) && errno == EPERM)
    return void(puts("Skipped a test of the BPF feed, which needs CAP_SYS_ADMIN"));
  int ends[2];
  REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
  UniqueFd reading(ends[0]), writing(ends[1]);
  Gate opened;
  Child owner([&] {
    Watcher watcher;
    REQUIRE(watcher.feed->follow(getpid()) == 0);
    watcher.take_readings();
    // It lives until the test closes the pipe.
    pid_t survivor = fork();
    if (survivor == 0) dup2(reading.get(), 0), exec({"cat"});
    wait_until([&] { return proc_file(survivor, "comm") == "cat\n"; });
    opened.open(), sleep_for_ever();
  });
  owner.start(), opened.await();
  std::set<Object> objects;
  const std::map<std::string, bpf_cmd> searches = {{"prog_id:", BPF_PROG_GET_NEXT_ID},
                                                   {"map_id:", BPF_MAP_GET_NEXT_ID},
                                                   {"link_id:", BPF_LINK_GET_NEXT_ID},
                                                   {"btf_id:", BPF_BTF_GET_NEXT_ID}};
  for (int fd = 0; fd < 256; fd++) {
    std::istringstream words(proc_file(owner.pid, ("fdinfo/" + std::to_string(fd)).c_str()));
    uint32_t id = 0;
    for (std::string word; words >> word;) {
      if (searches.contains(word) && words >> id) objects.insert({searches.at(word), id});
    }
  }
  // Five tracepoints are on every kernel, and two more programs follow and read.
  CHECK(std::ranges::count(objects, BPF_LINK_GET_NEXT_ID, &Object::first) >= 5);
  CHECK(std::ranges::count(objects, BPF_PROG_GET_NEXT_ID, &Object::first) >= 7);
  CHECK(std::ranges::count(objects, BPF_MAP_GET_NEXT_ID, &Object::first) == bpf::kMapCount);
  CHECK(std::ranges::all_of(objects, exists));
  kill(owner.pid, SIGKILL);
  owner.reap();
  wait_until([&] { return std::ranges::none_of(objects, exists); });
}

TEST_CASE("BPF says why it cannot be used") {
  if (!can_trace()) return;
  auto require_failure = [](int error) {
    FeedFailure failure;
    REQUIRE(open_bpf_feed({}, failure) == nullptr);
    REQUIRE(std::string(failure.what) == "bpf");
    REQUIRE(failure.error == error);
  };
  SUBCASE("without privilege") {
    Child child([&] {
      uint32_t header[] = {0x20080522, 0}, no_capabilities[6] = {};
      REQUIRE(syscall(SYS_capset, header, no_capabilities) == 0);
      require_failure(EPERM);
    });
    CHECK(child.run() == 0);
  }
  SUBCASE("under a seccomp filter that kills") {
    Child child([&] {
      sock_filter code[] = {
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      };
      sock_fprog filter{std::size(code), code};
      REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
      REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
      require_failure(ENOSYS);
    });
    CHECK(child.run() == 0);
  }
  SUBCASE("on a kernel that lacks something") {
    const std::string btf = read_file(bpf::kKernelBtfPath).value();
    auto without = [&](const std::string& name) {
      std::string changed = btf;
      changed.at(btf.find('\0' + name + '\0') + 1) = '_';
      return changed;
    };
    CHECK_THROWS_WITH(bpf::parse_field_offsets(without("hiwater_rss")),
                      doctest::Contains("mm_struct.hiwater_rss"));
    CHECK_THROWS_WITH(bpf::parse_field_offsets(without("bpf_mem_alloc")), doctest::Contains("Linux 6.1"));
    CHECK_THROWS_WITH(bpf::parse_field_offsets(btf.substr(0, 1000)), doctest::Contains(bpf::kKernelBtfPath));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace isometer::bpf_test
