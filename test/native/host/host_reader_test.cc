#include "host/host_reader.h"

#include <doctest/doctest.h>

#include "../children.h"
#include "../scratch_directory.h"

using namespace isometer;

namespace {

struct Host : ScratchDirectory {
  HostReader reader{MetricSet().set(), path, path};
  Children cpus{Family::kCpu}, disks{Family::kDisk};
  Row row;

  void read_stat(const std::string& text) {
    write("stat", text + "intr 5 0 0\n");
    reader.read(row, cpus.next());
  }
  void read_diskstats(const std::string& text) {
    write("diskstats", text);
    reader.read(row, disks.next());
  }
};

std::string disk_line(const std::string& name, int writes, uint64_t write_ms = 0) {
  return "   8       0 " + name + " 0 0 0 0 " + std::to_string(writes) + " 0 8 " + std::to_string(write_ms) +
         " 0 0 0\n";
}

}  // namespace

TEST_CASE("the host's usage and working set are those of its root cgroup") {
  // The root cgroup's usage is anonymous memory and page cache, which includes buffers and the swap cache.
  ScratchDirectory proc;
  proc.write("meminfo",
             "MemTotal: 24681188 kB\nMemFree: 22253428 kB\nBuffers: 88876 kB\nCached: 1351496 kB\n"
             "SwapCached: 8 kB\nInactive(file): 703924 kB\nAnonPages: 734648 kB\n");
  Row row;
  KeyedRows children;
  HostReader(metric_set({kCurrentBytes, kWorkingSetBytes}), proc.path).read(row, children);
  CHECK(row[kCurrentBytes] == 2175028.0 * 1024);
  CHECK(row[kWorkingSetBytes] == 1471104.0 * 1024);
}

TEST_CASE("load averages, and available and total memory") {
  Host host;
  host.write("loadavg", "0.07 12.30 100.00 2/229 30520\n");
  host.write("meminfo", "MemTotal:  9 kB\nMemAvailable:  7 kB\n");
  host.read_stat("");
  CHECK(host.row[kLoad1] == 0.07);
  CHECK(host.row[kLoad5] == 12.3);
  CHECK(host.row[kLoad15] == 100);
  CHECK(host.row[kThreads] == 229);
  CHECK(host.row[kTotalBytes] == 9216);
  CHECK(host.row[kAvailableBytes] == 7168);
  CHECK(host.row.absence(kStealSeconds).kind == Reason::kHostFile);
  CHECK(host.cpus.failure().kind == Reason::kHostFile);
}

TEST_CASE("each CPU's times, in which guests count once") {
  Host host;
  host.read_stat("cpu  1 1 1 1 900 1 1 700 0 0\ncpu3 100 200 400 800 1600 3200 6400 12800 50 50\n");
  CHECK(host.row[kIoWaitSeconds] == 9);
  CHECK(host.row[kStealSeconds] == 7);
  CHECK(host.cpus.value("cpu3", kUserSeconds) == 3);
  CHECK(host.cpus.value("cpu3", kSystemSeconds) == 100);
  CHECK(host.cpus.value("cpu3", kInterruptSeconds) == 96);
  CHECK(host.cpus.value("cpu3", kIdleSeconds) == 8);
  CHECK(host.cpus.value("cpu3", kIoWaitSeconds) == 16);
  CHECK(host.cpus.value("cpu3", kStealSeconds) == 128);
}

TEST_CASE("iowait that the kernel takes back does not fall, and is not counted as idle too") {
  Host host;
  host.read_stat("cpu  0 0 0 1000 500 0 0 0\ncpu0 0 0 0 1000 500 0 0 0\n");
  uint64_t key = host.cpus.key("cpu0");
  host.read_stat("cpu  0 0 0 1400 200 0 0 0\ncpu0 0 0 0 1400 200 0 0 0\n");
  CHECK(host.cpus.key("cpu0") == key);
  CHECK(host.row[kIoWaitSeconds] == 5);
  CHECK(host.cpus.value("cpu0", kIoWaitSeconds) == 5);
  CHECK(host.cpus.value("cpu0", kIdleSeconds) == 11);
}

TEST_CASE("a CPU that goes offline ends, and the host's iowait carries on") {
  Host host;
  const std::string first = "cpu0 0 0 0 9000 100 0 0 0\n";
  host.read_stat("cpu  0 0 0 0 900 0 0 0\n" + first + "cpu1 0 0 0 9000 800 0 0 0\n");
  uint64_t key = host.cpus.key("cpu1");
  host.read_stat("cpu  0 0 0 0 100 0 0 0\n" + first);
  CHECK(host.cpus.names() == "cpu0");
  host.read_stat("cpu  0 0 0 0 200 0 0 0\n" + first);
  CHECK(host.row[kIoWaitSeconds] == 10);
  host.read_stat("cpu  0 0 0 0 1000 0 0 0\n" + first + "cpu1 0 0 0 9000 800 0 0 0\n");
  CHECK(host.row[kIoWaitSeconds] == 10);
  CHECK(host.cpus.key("cpu1") != key);

  key = host.cpus.key("cpu1");
  host.read_stat("cpu  0 0 0 0 1000 0 0 0\n" + first + "cpu1 0 0 0 100 0 0 0 0\n");
  CHECK(host.cpus.key("cpu1") != key);
  CHECK(host.cpus.value("cpu1", kIdleSeconds) == 1);
}

TEST_CASE("each disk's counts") {
  Host host;
  host.read_diskstats(" 254       0 vda 1 2 3 4000 5 6 7 8000 9 10000 11 12 13 14 15 16 17\n");
  CHECK(host.disks.value("vda", kReads) == 1);
  CHECK(host.disks.value("vda", kReadBytes) == 1536);
  CHECK(host.disks.value("vda", kReadWaitSeconds) == 4);
  CHECK(host.disks.value("vda", kWrites) == 5);
  CHECK(host.disks.value("vda", kWriteBytes) == 3584);
  CHECK(host.disks.value("vda", kWriteWaitSeconds) == 8);
  CHECK(host.disks.value("vda", kBusySeconds) == 10);
  host.read_diskstats(" 254       0 vda 1 2 3\n");
  CHECK(host.disks.failure().kind == Reason::kHostFile);
}

TEST_CASE("a list of disks that takes several reads is whole") {
  Host host;
  std::string text;
  for (int disk = 1; disk <= 500; disk++) text += disk_line("sd" + std::to_string(disk), disk);
  host.read_diskstats(text);
  CHECK(host.disks.table().children.size() == 500);
  CHECK(host.disks.value("sd500", kWrites) == 500);
}

TEST_CASE("a disk whose statistics are turned off has none, until they are seen to move") {
  Host host;
  host.write("class/block/sda/queue/iostats", "0\n");
  for (int reading = 0; reading < 2; reading++) {
    host.read_diskstats(disk_line("sda", 5));
    CHECK(std::isnan(host.disks.value("sda", kWrites)));
    CHECK(host.disks.table().children.begin()->second.absences[0].kind == Reason::kIoStatsOff);
  }
  host.read_diskstats(disk_line("sda", 6));
  CHECK(host.disks.value("sda", kWrites) == 6);
}

TEST_CASE("partitions are left out, and spare devices until they are used") {
  Host host;
  host.write("class/block/cciss!c0d0p1/partition", "1\n");
  for (std::string name : {"sda", "ram0", "loop1"}) host.write("class/block/" + name + "/size", "8\n");
  host.write("class/block/loop0/size", "0\n");
  const std::string rest =
      disk_line("sda", 0) + disk_line("cciss/c0d0p1", 1) + disk_line("ram0", 0) + disk_line("loop1", 0);
  host.read_diskstats(disk_line("loop0", 0) + rest);
  CHECK(host.disks.names() == "sda loop1");
  host.read_diskstats(disk_line("loop0", 1) + rest);
  CHECK(host.disks.names() == "loop0 sda loop1");
}

TEST_CASE("a disk's milliseconds wrap without falling, and another disk of the same name starts afresh") {
  Host host;
  host.read_diskstats(disk_line("sda", 10, 4'294'967'000));
  uint64_t key = host.disks.key("sda");
  host.read_diskstats(disk_line("sda", 11, 704));
  CHECK(host.disks.value("sda", kWriteWaitSeconds) == 4'294'968);
  host.read_diskstats(disk_line("sda", 12, 700));
  CHECK(host.disks.value("sda", kWriteWaitSeconds) == 4'294'968);
  CHECK(host.disks.key("sda") == key);
  host.read_diskstats(disk_line("sda", 1, 2000));
  CHECK(host.disks.value("sda", kWriteWaitSeconds) == 2);
  CHECK(host.disks.key("sda") != key);
}
