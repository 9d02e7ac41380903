#include "cgroup/io_reader.h"

#include <doctest/doctest.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <random>

#include "../scratch_directory.h"

using namespace isometer;

namespace {

std::string v2_line(const std::string& device, int written) {
  return device + " rbytes=0 wbytes=" + std::to_string(written) + " rios=0 wios=1 dbytes=0 dios=0\n";
}

// Disks 8:0 and 8:16, partition 8:1 of the first, 9:0 on that partition, and 253:0 on 9:0.
struct Machine : ScratchDirectory {
  Machine() {
    for (auto [name, device] :
         {std::pair{"sda", "8:0"}, {"sda/sda1", "8:1"}, {"sdb", "8:16"}, {"md0", "9:0"}, {"dm-0", "253:0"}}) {
      write(std::string("block/") + name + "/dev", std::string(device) + "\n");
      link(std::string("dev/block/") + device, std::string("block/") + name);
    }
    write("block/sda/sda1/partition", "1\n");
    link("block/md0/slaves/sda1", "block/sda/sda1");
    link("block/dm-0/slaves/md0", "block/md0");
    for (std::string disk : {"sda", "sdb"}) {
      write("block/" + disk + "/device/model", "");
      write("block/" + disk + "/stat", "   1  0   8  0  0  0  0  0\n");
    }
  }

  Row read(int version) {
    Row row;
    IoReader(path).read({path + "/cgroup/job", version, path + "/cgroup"}, row);
    return row;
  }
};

}  // namespace

TEST_CASE("bytes that pass down a stack count once") {
  Machine machine;
  machine.write("cgroup/job/io.stat",
                v2_line("253:0", 100) + v2_line("8:1", 100) + v2_line("8:0", 110) + v2_line("8:16", 5));
  CHECK(machine.read(2)[kWriteBytes] == 115);
  machine.write("cgroup/job/io.stat", v2_line("253:0", 100) + v2_line("8:16", 5));
  CHECK(machine.read(2)[kWriteBytes] == 105);
}

TEST_CASE("a stack counts as the larger of its upper device and the sum beneath, in each direction") {
  Machine machine;
  machine.link("block/md0/slaves/sdb", "block/sdb");
  const std::string only_read = " rbytes=7 wbytes=0 rios=1 wios=0\n";
  machine.write("cgroup/job/io.stat", v2_line("9:0", 32) + "8:0" + only_read + "8:16" + only_read);
  CHECK(machine.read(2)[kWriteBytes] == 32);
  CHECK(machine.read(2)[kReadBytes] == 14);
  machine.write("cgroup/job/io.stat", v2_line("9:0", 32) + v2_line("8:0", 32) + v2_line("8:16", 32));
  CHECK(machine.read(2)[kWriteBytes] == 64);

  machine.write("block/dm-1/dev", "253:1\n");
  machine.link("dev/block/253:1", "block/dm-1");
  machine.link("block/dm-1/slaves/md0", "block/md0");
  const std::string volumes = v2_line("253:0", 20) + v2_line("253:1", 12) + v2_line("8:0", 9);
  for (const std::string& array : {v2_line("9:0", 32), std::string()}) {
    machine.write("cgroup/job/io.stat", volumes + array);
    CHECK(machine.read(2)[kWriteBytes] == 32);
  }
}

TEST_CASE("the row of a device without a number is skipped") {
  Machine machine;
  for (const std::string& unknown : {v2_line("(unknown)", 9), std::string("(unknown) ")}) {
    machine.write("cgroup/job/io.stat", unknown + v2_line("8:0", 5) + unknown + v2_line("8:16", 1));
    CHECK(machine.read(2)[kWriteBytes] == 6);
  }
  std::vector<DeviceIo> devices;
  CHECK(parse_blkio("(unknown) Write 9\n8:0 Write 5\nTotal 14\n", &DeviceIo::reads, &DeviceIo::writes,
                    devices));
  CHECK(devices.size() == 1);
}

TEST_CASE("v1 gives 0 only when every disk in use is being counted") {
  Machine machine;
  const std::string bytes = "blkio.throttle.io_service_bytes_recursive";
  machine.write("cgroup/release_agent", "");
  machine.write("cgroup/job/" + bytes, "Total 0\n");
  machine.write("cgroup/job/blkio.throttle.io_serviced_recursive", "Total 0\n");
  const std::string root_bytes = "cgroup/blkio.throttle.io_service_bytes";
  for (const char* uncounted : {"Total 0\n", "8:0 Read 1\nTotal 1\n", "8:0 Read 1\n8:16 Read 0\nTotal 1\n"}) {
    machine.write(root_bytes, uncounted);
    CHECK(machine.read(1).absence(kReadBytes).kind == Reason::kIoNotCounted);
  }
  machine.write(root_bytes, "8:0 Read 1\n8:16 Write 1\nTotal 2\n");
  CHECK(machine.read(1)[kReadBytes] == 0);
  machine.write("cgroup/job/" + bytes, "8:0 Read 7\n8:0 Write 9\n8:0 Sync 16\n8:0 Total 16\nTotal 16\n");
  CHECK(machine.read(1)[kWriteBytes] == 9);
}

TEST_CASE("an idle device in io.stat is skipped, with or without its newline") {
  std::vector<DeviceIo> devices;
  for (std::string idle : {"252:0 \n", "252:0 ", "252:0 cost.usage=1\n"}) {
    REQUIRE(parse_io_stat(idle + v2_line("8:0", 5), devices));
    REQUIRE(devices.size() == 1);
    CHECK(devices[0].device == makedev(8, 0));
  }
  CHECK(parse_io_stat("", devices));
  CHECK(devices.empty());
}

TEST_CASE("malformed I/O files are refused") {
  std::vector<DeviceIo> devices;
  for (const char* text :
       {"252:0 ", "rbytes=1\n", "8:0 rbytes=1\n", "8:0 rbytes=x wbytes=1 rios=1 wios=1\n", "8: a\n"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_io_stat(text, devices));
  }
  for (const char* text : {"", "8:0 Read 1\n", "8:0 Read\nTotal 0\n", "sda Read 1\nTotal 1\n"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_blkio(text, &DeviceIo::reads, &DeviceIo::writes, devices));
  }
}

TEST_CASE("a damaged io.stat is refused or gives whole devices") {
  std::mt19937 random(4);
  std::vector<DeviceIo> devices;
  for (int round = 0; round < 3000; round++) {
    std::string text = v2_line("8:0", 12345) + v2_line("8:16", 6);
    for (int damage = 0; damage < 2; damage++) text[random() % text.size()] = " \n=:-9x"[random() % 8];
    if (!parse_io_stat(text, devices)) continue;
    for (const DeviceIo& io : devices) REQUIRE(io.read_bytes + io.write_bytes + io.reads + io.writes >= 0);
  }
}
