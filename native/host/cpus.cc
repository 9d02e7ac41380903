#include "host/cpus.h"

#include <unistd.h>

#include <utility>

#include "reading/text.h"

namespace isometer {
namespace {

const double kTicksPerSecond = sysconf(_SC_CLK_TCK);

// Absent if `now` is.
double at_least(double now, double before) { return now < before ? before : now; }

// The kernel can move time from iowait to idle after it has been read. Holding iowait, and taking the
// difference out of idle, keeps their sum true.
CpuTicks without_falls(CpuTicks now, const CpuTicks& before) {
  double not_busy = now.idle + now.iowait;
  now.iowait = at_least(now.iowait, before.iowait);
  now.idle = at_least(rest_of(not_busy, now.iowait), before.idle);
  now.steal = at_least(now.steal, before.steal);
  return now;
}

void fill(Row& row, const CpuTicks& ticks) {
  row[kUserSeconds] = ticks.user / kTicksPerSecond;
  row[kSystemSeconds] = ticks.system / kTicksPerSecond;
  row[kInterruptSeconds] = ticks.interrupt / kTicksPerSecond;
  row[kIdleSeconds] = ticks.idle / kTicksPerSecond;
  row[kIoWaitSeconds] = ticks.iowait / kTicksPerSecond;
  row[kStealSeconds] = ticks.steal / kTicksPerSecond;
}

}  // namespace

CpuTicks parse_cpu_ticks(std::string_view numbers) {
  // The times of guests follow. They are part of user and nice already.
  double fields[8];
  for (double& field : fields) field = take_count(numbers);
  auto [user, nice, system, idle, iowait, irq, softirq, steal] = fields;
  return {user + nice, system + irq + softirq, irq + softirq, idle, iowait, steal};
}

void Cpus::parse(std::string_view stat, Row& host, KeyedRows& children) {
  std::string_view host_numbers;
  size_t online = 0;
  bool wants_each = children.wants(Family::kCpu);
  while (stat.starts_with("cpu")) {
    std::string_view line = take_line(stat);
    if (line.starts_with("cpu ")) {
      host_numbers = line.substr(4);
    } else {
      online++;
      if (wants_each) parse_cpu(line, children);
    }
  }
  parse_host(host_numbers, online, host);
  std::erase_if(cpus_, [](auto& entry) { return !entry.second.is_listed; });
  for (auto& [number, cpu] : cpus_) cpu.is_listed = false;
  if (online == 0) children.fail(Family::kCpu, {Reason::kHostFile, 0, "stat"});
}

void Cpus::parse_host(std::string_view numbers, size_t online, Row& host) {
  CpuTicks ticks = parse_cpu_ticks(numbers);
  // While a CPU is offline, the sum takes its iowait from another count, so the sum jumps as it goes and
  // comes.
  size_t online_before = std::exchange(online_, online);
  if (online_before != 0 && online_before != online && !std::isnan(host_.iowait - ticks.iowait))
    iowait_offset_ = host_.iowait - ticks.iowait;
  ticks.iowait += iowait_offset_;
  host_ = without_falls(ticks, host_);
  fill(host, host_);
}

void Cpus::parse_cpu(std::string_view line, KeyedRows& children) {
  std::string_view name = take_word(line);
  std::optional<unsigned> number = parse_integer<unsigned>(name.substr(3));
  if (!number) return;
  CpuTicks ticks = parse_cpu_ticks(line);
  Cpu& cpu = cpus_[*number];
  // Some kernels start a CPU's idle time again when it comes online, which can happen between two readings.
  bool has_restarted = ticks.idle + ticks.iowait < cpu.ticks.idle + cpu.ticks.iowait - kTicksPerSecond &&
                       ticks.idle < cpu.ticks.idle;
  if (cpu.key == 0 || has_restarted) cpu = {.key = ++last_key_};
  cpu.ticks = without_falls(ticks, cpu.ticks);
  cpu.is_listed = true;

  Row row;
  fill(row, cpu.ticks);
  if (std::isnan(ticks.user + ticks.system + ticks.idle + ticks.iowait + ticks.steal))
    row.explain(MetricSet().set(), {Reason::kHostFile, 0, "stat"});
  children.add(Family::kCpu, cpu.key, name, row);
}

}  // namespace isometer
