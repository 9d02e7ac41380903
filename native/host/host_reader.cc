#include "host/host_reader.h"

#include "cgroup/stat_files.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {

struct HostFileSource {
  const char* file;
  void (*parse)(std::string_view, Row&);
  MetricSet needed_by;
};

namespace {

constexpr double kKibibyte = 1024;
const MetricSet kCpuTime = metric_set({kUserSeconds, kSystemSeconds, kIoWaitSeconds, kStealSeconds});

// The files are described in proc_meminfo(5), proc_vmstat(5) and proc_loadavg(5).
void parse_meminfo(std::string_view text, Row& row) {
  auto bytes = [&](std::string_view key) { return keyed_count(text, key) * kKibibyte; };
  row[kTotalBytes] = bytes("MemTotal:");
  row[kAvailableBytes] = bytes("MemAvailable:");
  row[kAnonBytes] = bytes("AnonPages:");
  // Some sandboxes leave out SwapCached.
  row[kFileBytes] = bytes("Cached:") + bytes("Buffers:") + std::fmax(bytes("SwapCached:"), 0);
  // The root cgroup's usage, which cAdvisor gives for the host. It leaves out the kernel's own memory.
  row[kCurrentBytes] = row[kAnonBytes] + row[kFileBytes];
  row[kWorkingSetBytes] = rest_of(row[kCurrentBytes], bytes("Inactive(file):"));
  row[kMappedFileBytes] = bytes("Mapped:");
  row[kSwapBytes] = rest_of(bytes("SwapTotal:"), bytes("SwapFree:"));
}

void parse_vmstat(std::string_view text, Row& row) {
  row[kReadBytes] = keyed_count(text, "pgpgin") * kKibibyte;
  row[kWriteBytes] = keyed_count(text, "pgpgout") * kKibibyte;
  row[kOomKills] = keyed_count(text, "oom_kill");
  parse_faults(text, "pgfault", "pgmajfault", row);
}

// The kernel writes a load average with two decimals.
double parse_load(std::string_view word) {
  size_t point = word.find('.');
  if (point == word.npos || word.size() != point + 3) return kAbsent;
  return (parse_count(word.substr(0, point)) * 100 + parse_count(word.substr(point + 1))) / 100;
}

void parse_loadavg(std::string_view text, Row& row) {
  for (Metric metric : {kLoad1, kLoad5, kLoad15}) row[metric] = parse_load(take_word(text));
  size_t slash = text.find('/');
  if (slash != text.npos) row[kThreads] = parse_count(text.substr(slash + 1));
}

const HostFileSource kFileSources[] = {
    {"meminfo", parse_meminfo,
     metric_set({kTotalBytes, kAvailableBytes, kCurrentBytes, kWorkingSetBytes, kAnonBytes, kFileBytes,
                 kMappedFileBytes, kSwapBytes})},
    {"vmstat", parse_vmstat, metric_set({kReadBytes, kWriteBytes, kOomKills, kMinorFaults, kMajorFaults})},
    {"loadavg", parse_loadavg, metric_set({kThreads, kLoad1, kLoad5, kLoad15})},
    {"pressure/cpu", parse_pressure<kCpuSome, kCpuFull>, metric_set({kCpuSome})},
    {"pressure/memory", parse_pressure<kMemorySome, kMemoryFull>, metric_set({kMemorySome, kMemoryFull})},
    {"pressure/io", parse_pressure<kIoSome, kIoFull>, metric_set({kIoSome, kIoFull})},
};

}  // namespace

HostReader::HostReader(MetricSet metrics, std::string procfs, std::string sysfs)
    : metrics_(metrics), procfs_(std::move(procfs)), disks_(std::move(sysfs)) {
  for (const HostFileSource& source : kFileSources) {
    if ((metrics & source.needed_by).any()) sources_.push_back({&source, {}});
  }
}

void HostReader::read(Row& row, KeyedRows& children) {
  row.clear();
  TextBuffer& buffer = thread_buffer();
  auto read_file = [&](KernelFile& file, const char* name) {
    return Reason(Reason::kHostFile, file.read(buffer, [&] { return Path{procfs_, "/", name}; }), name);
  };
  if ((metrics_ & kCpuTime).any() || children.wants(Family::kCpu)) {
    Reason outcome = read_file(stat_file_, "stat");
    outcome.error ? children.fail(Family::kCpu, outcome) : cpus_.parse(buffer.text(), row, children);
    row.explain(kCpuTime, outcome);
  }
  if (children.wants(Family::kDisk)) {
    Reason outcome = read_file(diskstats_file_, "diskstats");
    outcome.error ? children.fail(Family::kDisk, outcome) : disks_.parse(buffer.text(), children);
  }
  for (auto& [source, file] : sources_) {
    Reason outcome = read_file(file, source->file);
    if (!outcome.error) source->parse(buffer.text(), row);
    row.explain(source->needed_by, outcome);
  }
  if (metrics_[kProcesses]) count_processes(row);
}

void HostReader::count_processes(Row& row) {
  double processes = 0;
  bool sees_init = false;
  int error = for_each_entry(procfs_.c_str(), [&](const char* name, bool) {
    std::optional<uint64_t> pid = parse_integer(name);
    processes += pid.has_value();
    sees_init |= pid == 1U;
  });
  // Every pid namespace has a process 1, so a list without it has been cut short, as by hidepid.
  if (!error && sees_init) row[kProcesses] = processes;
  row.explain(metric_set({kProcesses}), error ? Reason(Reason::kHostFile, error, ".") : Reason::kHiddenPids);
}

}  // namespace isometer
