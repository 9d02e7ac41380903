#include "perf/counter_set.h"

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <deque>
#include <latch>
#include <thread>

namespace isometer {
namespace {

const CounterTarget kTask{"", {1}, true};

// Each group that is opened gives the next reading: size, enabled, running, counts.
OpenEvent kernel_reading(std::deque<std::vector<uint64_t>> readings, int counters = 8) {
  return
      [readings, counters, used = 0](const perf_event_attr&, pid_t, int, int leader, unsigned long) mutable {
        if (leader < 0 ? readings.empty() : used == counters) {
          errno = leader < 0 ? ENOENT : EINVAL;
          return -1;
        }
        int fd = memfd_create("counter", MFD_CLOEXEC);
        used = leader < 0 ? 1 : used + 1;
        if (leader < 0) {
          REQUIRE(pwrite(fd, readings.front().data(), readings.front().size() * sizeof(uint64_t), 0) >= 0);
          readings.pop_front();
        }
        return fd;
      };
}

std::vector<Tally> read_all(CounterSet& counters) {
  std::vector<Tally> tallies(counters.status().size());
  REQUIRE(counters.read(tallies));
  return tallies;
}

const GroupSpec kFirstEvent{{{.event = 0}}, {0, 1}};

TEST_CASE("core types are summed, not each scaled to the whole") {
  std::vector groups{kFirstEvent, kFirstEvent};
  CounterSet whole(kTask, groups, 1, kernel_reading({{1, 100, 75, 3000}, {1, 100, 25, 500}}));
  CHECK(estimate(read_all(whole)[0])->value == 3500);

  CounterSet multiplexed(kTask, groups, 1, kernel_reading({{1, 100, 50, 3000}, {1, 100, 0, 0}}));
  Estimate result = *estimate(read_all(multiplexed)[0]);
  CHECK(result.value == 6000);
  CHECK(result.coverage == 0.5);
}

TEST_CASE("a cgroup's times add up over CPUs") {
  // The second count of each is the sentinel's.
  CounterSet counters({"/", {}, true}, {&kFirstEvent, 1}, 1,
                      kernel_reading({{2, 300, 100, 10, 0}, {2, 100, 0, 0, 0}}));
  Estimate result = *estimate(read_all(counters)[0]);
  CHECK(result.value == 40);
  CHECK(result.coverage == 0.25);
}

TEST_CASE("a group that does not fit is split") {
  GroupSpec group{{{.event = 0}, {.event = 1}, {.event = 2}}, {}};
  CounterSet counters(kTask, {&group, 1}, 3, kernel_reading({{2, 9, 9, 10, 11}, {1, 9, 9, 12}}, 2));
  auto tallies = read_all(counters);
  CHECK(tallies[1].count == 11);
  CHECK(tallies[2].count == 12);
  CHECK(counters.status()[2].split);
}

TEST_CASE("a pinned counter that was evicted has no value") {
  CounterSet counters(kTask, {&kFirstEvent, 1}, 1, kernel_reading({std::vector<uint64_t>{}}));
  CHECK(!estimate(read_all(counters)[0]));
}

TEST_CASE("a short read fails") {
  CounterSet counters(kTask, {&kFirstEvent, 1}, 1, kernel_reading({{1, 9, 9}}));
  Tally tally;
  CHECK(!counters.read({&tally, 1}));
}

TEST_CASE("a group can be read though threads were born while it was being opened") {
  // With a birth at every attempt, the group has to be given up for single counters.
  int births = 0;
  SUBCASE("once") { births = 1; }
  SUBCASE("at every attempt") { births = 100; }
  auto software = [](uint32_t event, uint64_t config) {
    return CounterSpec{event, PERF_TYPE_SOFTWARE, {config}, kUserModeWillDo};
  };
  GroupSpec group{{software(0, PERF_COUNT_SW_PAGE_FAULTS), software(1, PERF_COUNT_SW_PAGE_FAULTS_MIN)}, {}};
  std::latch done(1);
  std::vector<std::jthread> born;
  // A thread of its own, so that no other test's threads inherit the counters.
  std::jthread([&] {
    auto open_event = [&](const perf_event_attr& attributes, pid_t pid, int cpu, int leader,
                          unsigned long flags) {
      if (leader >= 0 && std::ssize(born) < births) born.emplace_back([&] { done.wait(); });
      return open_perf_event(attributes, pid, cpu, leader, flags);
    };
    CounterSet counters({"", {0}}, {&group, 1}, 2, open_event);
    if (counters.status()[0].error) {
      MESSAGE("not checked: this user may not open perf events");
      return;
    }
    constexpr size_t kPages = 100;
    size_t page = getpagesize();
    auto* memory =
        static_cast<char*>(mmap(nullptr, kPages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(memory, kPages * page, MADV_NOHUGEPAGE);
    for (size_t index = 0; index < kPages; index++) memory[index * page] = 1;
    munmap(memory, kPages * page);
    Tally tallies[2];
    CHECK(counters.read(tallies));
    CHECK(tallies[0].count >= kPages);
    CHECK(tallies[1].count >= kPages);
  }).join();
  done.count_down();
}

TEST_CASE("never counted is not 0, but idle is") {
  CHECK(!estimate({0, 100, 0}));
  CHECK(estimate({0, 0, 0})->value == 0);
  CHECK(estimate({10, 100, 25}, false)->value == 10);
}

TEST_CASE("a span is exact however large the totals, and scaled by its own times") {
  constexpr uint64_t kHuge = uint64_t{1} << 60;
  CHECK(estimate(Tally{kHuge + 3, 1100, 1050} - Tally{kHuge, 1000, 1000})->value == 6);
}

}  // namespace
}  // namespace isometer
