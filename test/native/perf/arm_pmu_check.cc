// Counts a loop of known length with arm64's hardware counters. scripts/guest/check-arm-pmu runs it.
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmath>
#include <cstdio>

#include "os/files.h"
#include "perf/counter_set.h"

namespace isometer {
namespace {

constexpr uint64_t kInstructions = 200'000'000;
constexpr double kTolerance = 0.01;
const std::string kCgroup = "/sys/fs/cgroup/loop";

void run_loop() {
  uint64_t turns = kInstructions / 2;
  asm volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
}

void run_loop_in_child(bool in_cgroup) {
  pid_t child = fork();
  if (child == 0) {
    if (!in_cgroup || write_file(kCgroup + "/cgroup.procs", "0")) run_loop();
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

struct Case {
  const char* name;
  uint32_t events;
  uint32_t group_size;
  bool multiplexed;
};

bool check(const Case& test, bool on_cgroup) {
  std::vector<GroupSpec> groups;
  for (uint32_t event = 0; event < test.events; event++) {
    if (event % test.group_size == 0) groups.push_back({{}, {0}});
    groups.back().counters.push_back(
        {event, PERF_TYPE_HARDWARE, {PERF_COUNT_HW_INSTRUCTIONS}, kExcludeKernel});
  }
  CounterSet counters(on_cgroup ? CounterTarget{kCgroup, {}} : CounterTarget{"", {getpid()}}, groups,
                      test.events);
  run_loop_in_child(on_cgroup);
  // Work outside the cgroup must not be counted.
  if (on_cgroup) run_loop();

  std::vector<Tally> tallies(test.events);
  if (!counters.read(tallies)) return false;
  double worst_error = 0;
  double least_coverage = 1;
  for (const Tally& tally : tallies) {
    Estimate result = estimate(tally).value_or(Estimate{0, 0});
    worst_error = std::max(worst_error, std::abs(result.value / kInstructions - 1));
    least_coverage = std::min(least_coverage, result.coverage);
  }
  bool passed = worst_error < kTolerance && (test.multiplexed ? least_coverage < 0.9 : least_coverage == 1);
  std::printf("%-4s %-8s %-28s worst error %.4f%%, least coverage %.2f\n", passed ? "ok" : "FAIL",
              on_cgroup ? "cgroup" : "per-task", test.name, worst_error * 100, least_coverage);
  return passed;
}

}  // namespace
}  // namespace isometer

int main() {
  using namespace isometer;
  mkdir(kCgroup.c_str(), 0755);
  bool passed = true;
  for (bool on_cgroup : {false, true}) {
    for (const Case& test : {Case{"a group of 2", 2, 2, false}, Case{"12 events, multiplexed", 12, 1, true},
                             Case{"a group of 12, split", 12, 12, true}}) {
      passed &= check(test, on_cgroup);
    }
  }
  return passed ? 0 : 1;
}
