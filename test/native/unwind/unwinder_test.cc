#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "../scratch_directory.h"
#include "tracee.h"

using namespace isometer;

namespace {

// A machine with no compiler is given the programs in UNWIND_WORKLOADS.
std::string workload(const std::string& name) {
  if (const char* built = getenv("UNWIND_WORKLOADS")) return built + ("/" + name);
  static ScratchDirectory directory;
  static int status = system(("sh '" + std::filesystem::path(__FILE__).parent_path().string() +
                              "/build-workloads.sh' '" + directory.path + "'")
                                 .c_str());
  REQUIRE(status == 0);
  return directory.path + "/" + name;
}

// How the samples compare with the truth, one for each instruction.
struct Tally {
  size_t whole = 0;
  // These two are right as far as they go.
  size_t broken = 0;
  size_t cut = 0;
  size_t wrong = 0;
  size_t longest = 0;
  std::set<std::string> leaf_files;
  // Where the first few were that are not whole.
  std::string others;

  void add(Tracee& tracee) {
    std::vector<uint64_t> found, truth = tracee.true_stack();
    StackEnd end = tracee.sample(found);
    bool is_right = end == StackEnd::kWhole ? found == truth
                                            : found.size() <= truth.size() &&
                                                  std::equal(found.begin(), found.end(), truth.begin());
    size_t& count = !is_right                 ? wrong
                    : end == StackEnd::kWhole ? whole
                    : end == StackEnd::kCut   ? cut
                                              : broken;
    count++;
    longest = std::max(longest, found.size());
    std::string leaf = tracee.describe(truth[0]);
    leaf_files.insert(leaf.substr(0, leaf.rfind('@')));
    if (&count != &whole && count <= 20) others += (is_right ? " " : " wrong:") + leaf;
  }
};

Tally step_through(const std::string& program, const char* scenario) {
  Tracee tracee(workload(program), scenario);
  tracee.run_to_trap();
  Tally tally;
  for (size_t depth = tracee.depth(); tracee.depth() >= depth; tracee.step()) tally.add(tracee);
  return tally;
}

void check_all_whole(const Tally& tally) {
  INFO(tally.others);
  CHECK(tally.whole > 20);
  CHECK(tally.broken + tally.cut + tally.wrong == 0);
}

}  // namespace

TEST_CASE("unwind finds the true stack at every instruction of optimised code") {
  for (std::string program : {"dynamic", "static"}) {
    for (const char* scenario : {"calls", "thread", "signal", "assembly"}) {
      INFO(program, " ", std::string(scenario));
      check_all_whole(step_through(program, scenario));
    }
  }
}

TEST_CASE("unwind passes through the vDSO") {
  Tally tally = step_through("static", "vdso");
  check_all_whole(tally);
  CHECK(tally.leaf_files.contains("[vdso]"));
}

TEST_CASE("unwind reaches the dynamic loader's _start") {
  Tracee tracee(workload("dynamic"), "calls");
  Tally tally;
  for (int count = 0; count < 1000; count++, tracee.step()) tally.add(tracee);
  check_all_whole(tally);
}

TEST_CASE("unwind follows the frame pointer through generated code, and CFI again after it") {
  Tally tally = step_through("static", "jit");
  INFO(tally.others);
  CHECK(tally.leaf_files.contains(""));
  CHECK(tally.whole > 20);
  // Generated code cannot be read. In each of its two calls, the frame pointer is the caller's at the first
  // and last instructions, and on arm64 at the second too.
  CHECK(tally.broken + tally.cut + tally.wrong <= (kIsArm64 ? 6 : 4));
}

TEST_CASE("unwind calls a stack broken where a handler ran on another") {
  Tally tally = step_through("static", "sigaltstack");
  INFO(tally.others);
  CHECK(tally.broken > 5);
  CHECK(tally.cut + tally.wrong == 0);
}

TEST_CASE("unwind calls a stack cut where it is deeper than the copy") {
  Tally tally = step_through("static", "large-frame");
  INFO(tally.others);
  CHECK(tally.cut > 2);
  CHECK(tally.broken + tally.wrong == 0);
}

TEST_CASE("unwind calls a stack cut where it has too many frames") {
  Tracee tracee(workload("static"), "many-frames");
  tracee.run_to_trap();
  Tally tally;
  for (size_t frames : {kMostFrames, kMostFrames + 1}) {
    while (tracee.depth() + 1 < frames) tracee.step();
    tally.add(tracee);
  }
  CHECK(tally.whole == 1);
  CHECK(tally.cut == 1);
  CHECK(tally.longest == kMostFrames);
}
