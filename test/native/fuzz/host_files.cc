// The host's files in /proc, and the kernel's list of network links.
#include "../children.h"
#include "cgroup/stat_files.cc"
#include "fuzz.h"
#include "host/cpus.cc"
#include "host/disks.cc"
#include "host/file_systems.cc"
#include "host/host_reader.cc"
#include "network/interfaces.cc"
#include "network/links.cc"
#include "os/files.cc"
#include "reading/kernel_file.cc"
#include "reading/keyed_rows.cc"
#include "threads/worker_pool.cc"

using namespace isometer;

namespace {

const std::string kNetHeading = "Inter-|\n face |\n";

void expect_amount_or_absent(double value) {
  EXPECT(std::isnan(value) || (value >= 0 && std::isfinite(value)));
}

void expect_amounts_or_absent(const Row& row) {
  for (int metric = 0; metric < kMetricCount; metric++) expect_amount_or_absent(row[Metric(metric)]);
}

// Gives each half of the text to `parse` in turn, as two readings.
template <typename Parse>
void read_twice(Family family, std::string_view text, Parse parse) {
  Children children(family);
  for (std::string_view half : {text.substr(0, text.find('\f')), text.substr(text.find('\f') + 1)}) {
    Row row;
    parse(half, row, children.next());
    expect_amounts_or_absent(row);
    for (const auto& [key, child] : children.table().children)
      std::ranges::for_each(child.values, expect_amount_or_absent);
  }
}

Row parsed(void (*parse)(std::string_view, Row&), std::string_view text) {
  Row row;
  parse(text, row);
  return row;
}

void parse_valid_totals(FuzzedDataProvider& values) {
  KeyedFile meminfo{values, " kB\n"};
  double anon = meminfo.add("AnonPages:"), available = meminfo.add("MemAvailable:");
  double cache = meminfo.add("Cached:") + meminfo.add("Buffers:");
  Row memory = parsed(parse_meminfo, meminfo.text);
  EXPECT(memory[kCurrentBytes] == (anon + cache) * 1024 && memory[kFileBytes] == cache * 1024);
  EXPECT(memory[kAvailableBytes] == available * 1024);

  KeyedFile vmstat{values};
  double in = vmstat.add("pgpgin"), out = vmstat.add("pgpgout");
  Row io = parsed(parse_vmstat, vmstat.text);
  EXPECT(io[kReadBytes] == in * 1024 && io[kWriteBytes] == out * 1024);

  int64_t count = any_count(values);
  Row load = parsed(parse_loadavg,
                    "0.10 0.20 " + std::to_string(count) + ".25 2/" + std::to_string(count) + " 99\n");
  EXPECT(load[kThreads] == count && load[kLoad15] == count + 0.25);
}

void parse_valid_lines(FuzzedDataProvider& values) {
  int64_t count = any_count(values);
  CpuTicks cpu = parse_cpu_ticks(keyed_line("", count, " 1 20 300 4000 50000 600000 7 8 9"));
  EXPECT(cpu.user == count + 1 && cpu.system == 650020 && cpu.iowait == 4000 && cpu.steal == 7);
  std::string line = keyed_line("   8  0 sda 1 2 3 4 5 6", count, " 8 9 10 11");
  std::optional<DiskStats> disk = parse_disk_stats(line);
  EXPECT(disk && disk->name == "sda" && disk->write_bytes == count * 512.0 && disk->busy_ms == 10);
}

// Whatever an interface's count does, the total never falls, and gains no more than the count holds.
void parse_valid_traffic(FuzzedDataProvider& values) {
  std::string name = "e" + values.ConsumeRandomLengthString(14);
  std::erase_if(name, [](char letter) { return letter == ' ' || letter == '\n' || letter == ':'; });
  int index = 0;
  Interfaces interfaces(true, [&](std::vector<Link>& links) {
    links = {{.index = index, .name = name}};
    return 0;
  });
  Children children(Family::kInterface);
  double before = 0;
  for (int reading = 0; reading < 4; reading++) {
    int64_t sent = any_count(values);
    index = values.ConsumeIntegralInRange(2, 3);
    Row row;
    std::string line = keyed_line(" " + name + ":0 0 0 0 0 0 0 0", sent, " 0 0 0 0 0 0 0\n");
    EXPECT(interfaces.parse(kNetHeading + line, row, children.next()) && children.names() == name);
    EXPECT(row[kSentBytes] >= before && row[kSentBytes] <= before + sent);
    before = row[kSentBytes];
  }
}

}  // namespace

void parse_any_text(std::string_view text) {
  for (const HostFileSource& source : kFileSources) expect_amounts_or_absent(parsed(source.parse, text));
  Cpus cpus;
  read_twice(Family::kCpu, text,
             [&](auto half, Row& row, KeyedRows& children) { cpus.parse(half, row, children); });
  Disks disks("/nonexistent");
  read_twice(Family::kDisk, text, [&](auto half, Row&, KeyedRows& children) { disks.parse(half, children); });
  Interfaces interfaces(true, [](std::vector<Link>&) { return EPERM; });
  read_twice(Family::kInterface, text, [&](auto half, Row& row, KeyedRows& children) {
    interfaces.parse(kNetHeading + std::string(half), row, children);
  });
  for (const MountedFileSystem& mount : parse_mountinfo(text)) EXPECT(!mount.path.empty());
  std::vector<Link> links;
  EXPECT(parse_links(text, links) >= 0 && outer_links(links, true).size() <= links.size());
}

void parse_valid_files(FuzzedDataProvider& values) {
  values.PickValueInArray({parse_valid_totals, parse_valid_lines, parse_valid_traffic})(values);
}
