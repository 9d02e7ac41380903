#include "stream/perf_ring.h"

#include <doctest/doctest.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <string>
#include <thread>

#include "os/seccomp.h"

namespace isometer {
namespace {

// A ring of one page, to which this thread writes a record each time that it takes a name.
std::shared_ptr<PerfRing> map_own_names(bool counts_losses) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.exclude_kernel = attributes.comm = 1;
  attributes.read_format = counts_losses ? kPerfFormatLost : 0;
  UniqueFd event(guarded_syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
  if (event) return PerfRing::map(event, {1, 24, counts_losses}, [](Bytes) { return 0; });
  MESSAGE("not checked: this user or this kernel cannot open such a perf event");
  return nullptr;
}

void take_names(int first, int count) {
  for (int number = first; number < first + count; number++)
    prctl(PR_SET_NAME, std::to_string(number).c_str());
}

// Checks that the names go up from `first`, and returns how many there were.
int drain_names(PerfRing& ring, int first) {
  int count = 0;
  ring.drain([&](int64_t, Bytes record) {
    CHECK(std::string(reinterpret_cast<const char*>(record.data()) + 16) == std::to_string(first + count++));
  });
  return count;
}

TEST_CASE("a perf ring gives whole records that wrap round its end") {
  std::thread([] {
    auto ring = map_own_names(false);
    if (!ring) return;
    // Each has 24 bytes, which does not divide a page.
    for (int first = 0; first < 10000; first += 100) {
      take_names(first, 100);
      CHECK(drain_names(*ring, first) == 100);
    }
    CHECK(ring->count_lost() == 0);
  }).join();
}

TEST_CASE("a perf ring that overflows counts each lost record once, though no later record reports them") {
  std::thread([] {
    auto ring = map_own_names(true);
    if (!ring) return;
    take_names(0, 5000);
    int kept = drain_names(*ring, 0);
    CHECK(kept < 5000);
    CHECK(ring->count_lost() == 5000 - kept);
    take_names(7, 1);
    CHECK(drain_names(*ring, 7) == 1);
    CHECK(ring->count_lost() == 5000 - kept);
  }).join();
}

TEST_CASE("where events do not count their losses, a full ring has lost one until the kernel says how many") {
  std::thread([] {
    auto ring = map_own_names(false);
    if (!ring) return;
    take_names(0, 5000);
    int kept = drain_names(*ring, 0);
    CHECK(ring->count_lost() == 1);
    take_names(7, 1);
    CHECK(drain_names(*ring, 7) == 1);
    CHECK(ring->count_lost() == 5000 - kept);
  }).join();
}

}  // namespace
}  // namespace isometer
