#include "host/disks.h"

#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "reading/text.h"

namespace isometer {

std::optional<DiskStats> parse_disk_stats(std::string_view line) {
  constexpr double kSectorBytes = 512;
  double numbers = take_count(line) + take_count(line);
  std::string_view name = take_word(line);
  double fields[10];
  for (double& field : fields) numbers += field = take_count(line);
  if (std::isnan(numbers)) return std::nullopt;
  auto [reads, reads_merged, sectors_read, read_ms, writes, writes_merged, sectors_written, write_ms,
        in_flight, busy_ms] = fields;
  return DiskStats{name,     reads,  sectors_read * kSectorBytes,
                   read_ms,  writes, sectors_written * kSectorBytes,
                   write_ms, busy_ms};
}

double Disks::WrappingTime::seconds_after(double printed_ms) {
  constexpr double kRange = 0x1p32;
  // A small step back is the kernel's CPUs racing to update the count, and not a wrap.
  constexpr double kLargestStepBackMs = 1000;
  double step = printed_ms - std::fmod(total_ms, kRange);
  if (step < -kLargestStepBackMs) step += kRange;
  if (step > 0) total_ms += step;
  return total_ms / 1000;
}

void Disks::parse(std::string_view diskstats, KeyedRows& children) {
  while (!diskstats.empty()) {
    std::optional<DiskStats> stats = parse_disk_stats(take_line(diskstats));
    if (!stats) return children.fail(Family::kDisk, {Reason::kHostFile, 0, "diskstats"});
    auto entry = disks_.find(stats->name);
    if (entry == disks_.end()) entry = disks_.emplace(stats->name, describe(*stats)).first;
    Disk& disk = entry->second;
    double operations = stats->reads + stats->writes;
    // Another device has taken the name since the last reading.
    if (operations < disk.operations) disk = describe(*stats);
    if (operations > disk.operations) disk.is_uncounted = false;
    disk.operations = operations;
    disk.is_listed = true;
    if (disk.is_partition || (disk.is_spare && operations == 0)) continue;

    Row row;
    if (disk.is_uncounted) {
      row.explain(MetricSet().set(), Reason::kIoStatsOff);
      children.add(Family::kDisk, disk.key, stats->name, row);
      continue;
    }
    row[kReadBytes] = stats->read_bytes;
    row[kWriteBytes] = stats->write_bytes;
    row[kReads] = stats->reads;
    row[kWrites] = stats->writes;
    row[kBusySeconds] = disk.busy.seconds_after(stats->busy_ms);
    row[kReadWaitSeconds] = disk.read_wait.seconds_after(stats->read_wait_ms);
    row[kWriteWaitSeconds] = disk.write_wait.seconds_after(stats->write_wait_ms);
    children.add(Family::kDisk, disk.key, stats->name, row);
  }
  std::erase_if(disks_, [](auto& entry) { return !entry.second.is_listed; });
  for (auto& [name, disk] : disks_) disk.is_listed = false;
}

// Drivers make spare devices in advance: RAM disks, and loop, nbd and zram devices that have no size yet.
Disks::Disk Disks::describe(const DiskStats& stats) {
  std::string name(stats.name);
  std::ranges::replace(name, '/', '!');
  std::string directory = sysfs_ + "/class/block/" + name;
  bool is_idle = stats.reads + stats.writes == 0;
  return {.key = ++last_key_,
          .is_partition = access((directory + "/partition").c_str(), F_OK) == 0,
          .is_spare =
              is_idle && (name.starts_with("ram") || read_file(directory + "/size").value_or("0\n") == "0\n"),
          .is_uncounted = read_file(directory + "/queue/iostats") == "0\n",
          .operations = stats.reads + stats.writes};
}

}  // namespace isometer
