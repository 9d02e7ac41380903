#include "host/host_reader.h"

#include <doctest/doctest.h>

#include "../scratch_directory.h"

using namespace isometer;

TEST_CASE("the host's usage and working set are those of its root cgroup") {
  // A machine's /proc/meminfo, cut down, and what its root memory cgroup is defined to give.
  ScratchDirectory proc;
  proc.write("meminfo",
             "MemTotal: 24681188 kB\nMemFree: 22253428 kB\nBuffers: 88876 kB\nCached: 1351496 kB\n"
             "SwapCached: 8 kB\nInactive(file): 703924 kB\nAnonPages: 734648 kB\n");
  Row row;
  HostReader(metric_set({kCurrentBytes, kWorkingSetBytes}), proc.path).read(row);
  CHECK(row[kCurrentBytes] == 2175028.0 * 1024);
  CHECK(row[kWorkingSetBytes] == 1471104.0 * 1024);
}
