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
const double kTicksPerSecond = sysconf(_SC_CLK_TCK);

// The files are described in proc_stat(5), proc_meminfo(5), proc_vmstat(5) and proc_loadavg(5).
void parse_stat(std::string_view text, Row& row) {
  enum { kUser, kNice, kSystem, kIdle, kIoWait, kIrq, kSoftIrq, kFieldCount };
  std::string_view line = find_line(text, "cpu");
  double ticks[kFieldCount];
  for (double& field : ticks) field = parse_count(take_word(line));
  row[kUserSeconds] = (ticks[kUser] + ticks[kNice]) / kTicksPerSecond;
  row[kSystemSeconds] = (ticks[kSystem] + ticks[kIrq] + ticks[kSoftIrq]) / kTicksPerSecond;
}

void parse_meminfo(std::string_view text, Row& row) {
  auto bytes = [&](std::string_view key) { return keyed_count(text, key) * kKibibyte; };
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

void parse_loadavg(std::string_view text, Row& row) {
  size_t slash = text.find('/');
  if (slash != text.npos) row[kThreads] = parse_count(text.substr(slash + 1));
}

const HostFileSource kFileSources[] = {
    {"stat", parse_stat, metric_set({kUserSeconds, kSystemSeconds})},
    {"meminfo", parse_meminfo,
     metric_set({kCurrentBytes, kWorkingSetBytes, kAnonBytes, kFileBytes, kMappedFileBytes, kSwapBytes})},
    {"vmstat", parse_vmstat, metric_set({kReadBytes, kWriteBytes, kOomKills, kMinorFaults, kMajorFaults})},
    {"loadavg", parse_loadavg, metric_set({kThreads})},
    {"pressure/cpu", parse_pressure<kCpuSome, kCpuFull>, metric_set({kCpuSome})},
    {"pressure/memory", parse_pressure<kMemorySome, kMemoryFull>, metric_set({kMemorySome, kMemoryFull})},
    {"pressure/io", parse_pressure<kIoSome, kIoFull>, metric_set({kIoSome, kIoFull})},
};

}  // namespace

HostReader::HostReader(MetricSet metrics, std::string procfs)
    : metrics_(metrics), procfs_(std::move(procfs)) {
  for (const HostFileSource& source : kFileSources) {
    if ((metrics & source.needed_by).any()) sources_.push_back({&source, {}});
  }
}

void HostReader::read(Row& row) {
  row.clear();
  TextBuffer& buffer = thread_buffer();
  for (OpenSource& open : sources_) {
    const HostFileSource& source = *open.source;
    int error = open.file.read(buffer, [&] { return Path{procfs_, "/", source.file}; });
    if (!error) source.parse(buffer.text(), row);
    row.explain(source.needed_by, {Reason::kHostFile, error, source.file});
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
