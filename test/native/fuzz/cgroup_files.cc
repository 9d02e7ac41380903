// The statistics files of cgroups, v1 and v2.
#include "cgroup/block_devices.cc"
#include "cgroup/io_files.cc"
#include "cgroup/stat_files.cc"
#include "fuzz.h"
#include "os/files.cc"

using namespace isometer;

namespace {

using Parser = void (*)(std::string_view, Row&);

Row parsed(Parser parse, std::string_view text, double current_bytes = 0) {
  Row row;
  row[kCurrentBytes] = current_bytes;
  parse(text, row);
  return row;
}

bool is_amount(double value) { return value >= 0 && std::isfinite(value); }

void expect_amounts_or_absent(const Row& row) {
  for (int metric = 0; metric < kMetricCount; metric++) {
    double value = row[Metric(metric)];
    EXPECT(std::isnan(value) || is_amount(value));
  }
}

void expect_amounts(const std::vector<DeviceIo>& devices) {
  for (const DeviceIo& io : devices) {
    for (double count : {io.read_bytes, io.write_bytes, io.reads, io.writes}) EXPECT(is_amount(count));
  }
}

void parse_valid_cpu(FuzzedDataProvider& values) {
  KeyedFile file{values};
  double user = file.add("user_usec"), system = file.add("system_usec");
  double periods = file.add("nr_periods"), throttled = file.add("nr_throttled");
  double micros = file.add("throttled_usec"), nanos = file.add("throttled_time");
  Row time = parsed(parse_cpu_time_v2, file.text);
  EXPECT(time[kUserSeconds] == user / 1e6 && time[kSystemSeconds] == system / 1e6);
  Row v1 = parsed(parse_throttling_v1, file.text), v2 = parsed(parse_throttling_v2, file.text);
  for (Row* row : {&v1, &v2}) EXPECT((*row)[kPeriods] == periods && (*row)[kThrottledPeriods] == throttled);
  EXPECT(v1[kThrottledSeconds] == nanos / 1e9 && v2[kThrottledSeconds] == micros / 1e6);

  Row limited = parsed(parse_cpu_max, keyed_line(std::to_string(int64_t(user)), system));
  EXPECT(limited[kCpuQuota] == user / 1e6 && limited[kCpuPeriod] == system / 1e6);
  EXPECT(std::isnan(parsed(parse_cpu_max, keyed_line("max", system))[kCpuQuota]));

  std::string averages = " avg10=0.00 avg60=1.50 avg300=0.00 total=";
  Row pressure = parsed(parse_pressure<kCpuSome, kCpuFull>,
                        "some" + averages + std::to_string(int64_t(user)) + "\nfull" + averages +
                            std::to_string(int64_t(system)) + "\n");
  EXPECT(pressure[kCpuSome] == user / 1e6 && pressure[kCpuFull] == system / 1e6);
}

void parse_valid_memory(FuzzedDataProvider& values) {
  bool is_v2 = values.ConsumeBool();
  std::string prefix = is_v2 ? "" : "total_";
  KeyedFile file{values};
  double anon = file.add(is_v2 ? "anon" : "total_rss"), cache = file.add(is_v2 ? "file" : "total_cache");
  double mapped = file.add(is_v2 ? "file_mapped" : "total_mapped_file"),
         inactive = file.add(prefix + "inactive_file");
  double major = file.add(prefix + "pgmajfault"), faults = file.add(prefix + "pgfault", major);
  double current = any_count(values);
  Row row = is_v2 ? parsed(parse_memory_stat_v2, file.text, current)
                  : parsed(parse_memory_stat_v1, "rss 1\ncache 2\n" + file.text, current);
  EXPECT(row[kAnonBytes] == anon && row[kFileBytes] == cache && row[kMappedFileBytes] == mapped);
  EXPECT(row[kWorkingSetBytes] == std::max(current - inactive, 0.0));
  EXPECT(row[kMajorFaults] == major && row[kMinorFaults] == faults - major);
  EXPECT(std::isnan(row[kKernelBytes]) && std::isnan(row[kSwapBytes]));
}

void parse_valid_io(FuzzedDataProvider& values) {
  std::vector<DeviceIo> written;
  std::string v1, v2;
  for (int minor = values.ConsumeIntegralInRange(0, 4); minor > 0; minor--) {
    int major = values.ConsumeIntegralInRange(0, 4095);
    int64_t read = any_count(values), write = any_count(values);
    std::string name = std::to_string(major) + ":" + std::to_string(minor);
    written.push_back({makedev(major, minor), double(read), double(write), 3, 4});
    if (values.ConsumeBool()) v2 += "7:99 ";
    v2 += name + " rbytes=" + std::to_string(read) + " wbytes=" + std::to_string(write) +
          " rios=3 wios=4 dbytes=5 cost.vrate=1.50\n";
    v1 += keyed_line(name + " Read", read) + keyed_line(name + " Write", write) +
          keyed_line(name + " Total", 1);
  }
  auto has_same_bytes = [](const DeviceIo& left, const DeviceIo& right) {
    return left.device == right.device && left.read_bytes == right.read_bytes &&
           left.write_bytes == right.write_bytes;
  };
  std::vector<DeviceIo> devices;
  EXPECT(parse_blkio(v1 + "Total 1\n", &DeviceIo::read_bytes, &DeviceIo::write_bytes, devices));
  EXPECT(std::ranges::equal(devices, written, has_same_bytes));
  EXPECT(!parse_blkio(v1, &DeviceIo::read_bytes, &DeviceIo::write_bytes, devices));
  EXPECT(parse_io_stat(v2, devices) && std::ranges::equal(devices, written, has_same_bytes));
  for (const DeviceIo& io : devices) EXPECT(io.reads == 3 && io.writes == 4);
}

void parse_valid_disk(FuzzedDataProvider& values) {
  int64_t sectors_read = any_count(values), sectors_written = any_count(values);
  std::string stat =
      keyed_line("     1     2", sectors_read, "") + keyed_line("  4  5  6", sectors_written, "  8  9\n");
  EXPECT(has_moved_data(stat) == (sectors_read + sectors_written > 0));
}

}  // namespace

void parse_any_text(std::string_view text) {
  for (Parser parse : {parse_cpu_time_v2, parse_throttling_v2, parse_throttling_v1, parse_memory_stat_v2,
                       parse_memory_stat_v1}) {
    expect_amounts_or_absent(parsed(parse, text));
  }
  for (Parser parse : {parse_cpu_max, parse_cpu_weight}) expect_amounts_or_absent(parsed(parse, text));
  expect_amounts_or_absent(parsed(parse_pressure<kCpuSome, kCpuFull>, text));
  EXPECT(!has_moved_data(text) || text.find_first_of("123456789") != text.npos);
  std::vector<DeviceIo> devices;
  if (parse_blkio(text, &DeviceIo::reads, &DeviceIo::writes, devices)) expect_amounts(devices);
  if (parse_io_stat(text, devices)) expect_amounts(devices);
}

void parse_valid_files(FuzzedDataProvider& values) {
  values.PickValueInArray({parse_valid_cpu, parse_valid_memory, parse_valid_io, parse_valid_disk})(values);
}
