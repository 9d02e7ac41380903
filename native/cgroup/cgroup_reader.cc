#include "cgroup/cgroup_reader.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <utility>

#include "cgroup/stat_files.h"
#include "os/clock.h"
#include "reading/prefetch.h"
#include "reading/text.h"

namespace isometer {

struct CgroupFileSource {
  Cgroup Cgroups::*cgroup;
  int version;
  const char* file;
  void (*parse)(std::string_view, Row&);
  MetricSet needed_by;
};

namespace {

template <Metric metric>
void parse_single(std::string_view text, Row& row) {
  row[metric] = parse_count(text);
}

template <Metric metric, int units_per_value = 1>
void parse_single_limit(std::string_view text, Row& row) {
  parse_limit(text, metric, units_per_value, row);
}

double count_oom_kills(std::string_view text) { return keyed_count(text, "oom_kill"); }
void parse_memory_events(std::string_view text, Row& row) {
  row[kOomKills] = count_oom_kills(text);
  row[kLimitHits] = keyed_count(text, "max");
}
double count_lines(std::string_view text) {
  return static_cast<double>(std::count(text.begin(), text.end(), '\n'));
}

// As in `vda`, or `254:0` for a device that sysfs does not know.
std::string name_of(dev_t device) {
  std::string number = std::to_string(major(device)) + ":" + std::to_string(minor(device));
  char link[PATH_MAX];
  ssize_t length = readlink(Path{"/sys/dev/block/", number}.c_str(), link, sizeof link);
  if (length <= 0) return number;
  std::string_view path(link, length);
  return std::string(path.substr(path.rfind('/') + 1));
}

const MetricSet kCpuTime = metric_set({kUserSeconds, kSystemSeconds});
const MetricSet kThrottling = metric_set({kPeriods, kThrottledPeriods, kThrottledSeconds});
const MetricSet kCharge = metric_set({kCurrentBytes, kWorkingSetBytes});
const MetricSet kBreakdown = metric_set({kAnonBytes, kFileBytes, kMappedFileBytes, kActiveFileBytes,
                                         kInactiveFileBytes, kWorkingSetBytes, kMinorFaults, kMajorFaults});

// Read in this order, so the peak is never below the current charge.
const CgroupFileSource kFileSources[] = {
    {&Cgroups::cpuacct, 2, "cpu.stat", parse_cpu_time_v2, kCpuTime},
    {&Cgroups::cpu, 2, "cpu.stat", parse_throttling_v2, kThrottling},
    {&Cgroups::cpu, 1, "cpu.stat", parse_throttling_v1, kThrottling},

    {&Cgroups::memory, 2, "memory.current", parse_single<kCurrentBytes>, kCharge},
    {&Cgroups::memory, 2, "memory.peak", parse_single<kPeakBytes>, metric_set({kPeakBytes})},
    {&Cgroups::memory, 2, "memory.stat", parse_memory_stat_v2, kBreakdown | metric_set({kKernelBytes})},
    {&Cgroups::memory, 2, "memory.swap.current", parse_single<kSwapBytes>, metric_set({kSwapBytes})},
    {&Cgroups::memory, 2, "memory.events", parse_memory_events, metric_set({kOomKills, kLimitHits})},

    {&Cgroups::memory, 1, "memory.usage_in_bytes", parse_single<kCurrentBytes>, kCharge},
    {&Cgroups::memory, 1, "memory.max_usage_in_bytes", parse_single<kPeakBytes>, metric_set({kPeakBytes})},
    {&Cgroups::memory, 1, "memory.stat", parse_memory_stat_v1, kBreakdown | metric_set({kSwapBytes})},
    {&Cgroups::memory, 1, "memory.kmem.usage_in_bytes", parse_single<kKernelBytes>,
     metric_set({kKernelBytes})},
    {&Cgroups::memory, 1, "memory.failcnt", parse_single<kLimitHits>, metric_set({kLimitHits})},

    {&Cgroups::unified, 2, "cpu.pressure", parse_pressure<kCpuSome, kCpuFull>,
     metric_set({kCpuSome, kCpuFull})},
    {&Cgroups::unified, 2, "memory.pressure", parse_pressure<kMemorySome, kMemoryFull>,
     metric_set({kMemorySome, kMemoryFull})},
    {&Cgroups::unified, 2, "io.pressure", parse_pressure<kIoSome, kIoFull>, metric_set({kIoSome, kIoFull})},

    {&Cgroups::cpu, 2, "cpu.max", parse_cpu_max, metric_set({kCpuQuota, kCpuPeriod})},
    {&Cgroups::cpu, 2, "cpu.weight", parse_cpu_weight, metric_set({kCpuShares})},
    {&Cgroups::memory, 2, "memory.max", parse_single_limit<kMemoryLimit>, metric_set({kMemoryLimit})},
    {&Cgroups::memory, 2, "memory.swap.max", parse_single_limit<kSwapLimit>, metric_set({kSwapLimit})},
    {&Cgroups::memory, 2, "memory.min", parse_single_limit<kMemoryReservation>,
     metric_set({kMemoryReservation})},
    {&Cgroups::pids, 2, "pids.max", parse_single_limit<kThreadLimit>, metric_set({kThreadLimit})},

    {&Cgroups::cpu, 1, "cpu.cfs_quota_us", parse_single_limit<kCpuQuota, 1'000'000>, metric_set({kCpuQuota})},
    {&Cgroups::cpu, 1, "cpu.cfs_period_us", parse_single_limit<kCpuPeriod, 1'000'000>,
     metric_set({kCpuPeriod})},
    {&Cgroups::cpu, 1, "cpu.shares", parse_single<kCpuShares>, metric_set({kCpuShares})},
    {&Cgroups::memory, 1, "memory.limit_in_bytes", parse_single_limit<kMemoryLimit>,
     metric_set({kMemoryLimit})},
    {&Cgroups::memory, 1, "memory.memsw.limit_in_bytes", parse_single_limit<kSwapLimit>,
     metric_set({kSwapLimit})},
    {&Cgroups::memory, 1, "memory.soft_limit_in_bytes", parse_single_limit<kMemoryReservation>,
     metric_set({kMemoryReservation})},
    {&Cgroups::pids, 1, "pids.max", parse_single_limit<kThreadLimit>, metric_set({kThreadLimit})},
};

// Files that cover one cgroup alone, and so are added up over its descendants.
struct SubtreeSource {
  Cgroup Cgroups::*cgroup;
  int version;
  const char* file;
  double (*count)(std::string_view);
  Metric metric;
};

constexpr SubtreeSource kSubtreeSources[] = {
    {&Cgroups::memory, 1, "memory.oom_control", count_oom_kills, kOomKills},
    {&Cgroups::members, 2, "cgroup.procs", count_lines, kProcesses},
    {&Cgroups::members, 2, "cgroup.threads", count_lines, kThreads},
    {&Cgroups::members, 1, "cgroup.procs", count_lines, kProcesses},
    {&Cgroups::members, 1, "tasks", count_lines, kThreads},
};

}  // namespace

CgroupReader::CgroupReader(Cgroups cgroups, MetricSet metrics, std::string sysfs)
    : metrics_(metrics),
      reads_cpu_time_v1_(cgroups.cpuacct.version == 1 && (metrics & kCpuTime).any()),
      io_(std::move(sysfs)),
      cgroups_(std::move(cgroups)) {
  const CgroupFileSource* previous = nullptr;
  for (const CgroupFileSource& source : kFileSources) {
    const Cgroup& cgroup = cgroups_.*source.cgroup;
    if (cgroup.version != source.version || (metrics & source.needed_by).none()) continue;
    bool same_file = previous && std::string_view(previous->file) == source.file &&
                     (cgroups_.*previous->cgroup).path == cgroup.path;
    sources_.push_back({&source, same_file, {}});
    previous = &source;
  }
}

void CgroupReader::prefetch_for_read() const {
  prefetch(sources_);
  prefetch(&io_, sizeof io_);
  prefetch(&cgroups_.io, sizeof cgroups_.io);
}

void CgroupReader::read(Row& row, KeyedRows& children, CgroupRound* round) {
  constexpr size_t kManyFiles = 6;
  CgroupFiles files(!std::exchange(has_opened_files_, keeps_files_) && sources_.size() >= kManyFiles, round);
  row.clear();
  if (reads_cpu_time_v1_) read_cpu_time_v1(row);
  read_files(files, row);
  if (metrics_[kCpuTick]) row[kCpuTick] = scheduler_tick_seconds();
  if (wants({kReadBytes, kWriteBytes}) || children.wants(Family::kDisk)) read_io(row, children);
  for (const SubtreeSource& source : kSubtreeSources) {
    const Cgroup& cgroup = cgroups_.*source.cgroup;
    if (!metrics_[source.metric] || cgroup.version != source.version) continue;
    KernelFile& file = source.metric == kThreads ? threads_file_ : processes_file_;
    double sum = 0;
    int error = files.sum(file, cgroup, source.file, source.count, sum);
    if (!error) row[source.metric] = sum;
    row.explain(metric_set({source.metric}), {Reason::kCgroupFile, error, source.file});
  }
}

void CgroupReader::keep_no_files() {
  keeps_files_ = false;
  for (OpenSource& source : sources_) source.file.never_keep();
  for (KernelFile* file : {&processes_file_, &threads_file_, &cpu_total_v1_, &cpu_ticks_v1_})
    file->never_keep();
  io_.keep_no_files();
}

bool CgroupReader::holds_a_file() const {
  return cpu_total_v1_.is_open() || io_.holds_a_file() ||
         std::ranges::any_of(sources_, [](const OpenSource& source) { return source.file.is_open(); });
}

void CgroupReader::read_files(CgroupFiles& files, Row& row) {
  TextBuffer& buffer = thread_buffer();
  int error = 0;

  for (auto& [source, shares_previous_text, file] : sources_) {
    const Cgroup& cgroup = cgroups_.*source->cgroup;
    if (!shares_previous_text) error = files.read(file, cgroup, source->file, buffer);
    if (!error) source->parse(buffer.text(), row);
    // The working set takes two files. The first is not to blame unless it failed.
    bool awaits_second_file = source->needed_by == kCharge && !std::isnan(row[kCurrentBytes]);
    if (!awaits_second_file) row.explain(source->needed_by, {Reason::kCgroupFile, error, source->file});
  }
}

void CgroupReader::read_io(Row& row, KeyedRows& children) {
  if (!cgroups_.io.version) return;
  // Counting operations takes a second file on v1.
  if (!children.wants(Family::kDisk)) io_.omit_operations();
  io_.read(cgroups_.io, row);
  if (!children.wants(Family::kDisk)) return;
  if (Reason failure = row.absence(kReadBytes)) return children.fail(Family::kDisk, failure);
  for (const DeviceIo& io : io_.devices()) {
    Row disk;
    disk[kReadBytes] = io.read_bytes;
    disk[kWriteBytes] = io.write_bytes;
    disk[kReads] = io.reads;
    disk[kWrites] = io.writes;
    // The kernel's own form of a device number: 20 bits of minor beneath the major.
    uint64_t key = uint64_t{major(io.device)} << 20 | minor(io.device);
    children.add(Family::kDisk, key, children.knows(Family::kDisk, key) ? "" : name_of(io.device), disk);
  }
}

void CgroupReader::read_cpu_time_v1(Row& row) {
  TextBuffer& buffer = thread_buffer();
  int error = read_cgroup_file(cpu_total_v1_, cgroups_.cpuacct, "cpuacct.usage", buffer);
  double total_ns = error ? kAbsent : parse_count(buffer.text());
  if (std::isnan(total_ns)) return row.explain(kCpuTime, {Reason::kCgroupFile, error, "cpuacct.usage"});

  error = read_cgroup_file(cpu_ticks_v1_, cgroups_.cpuacct, "cpuacct.stat", buffer);
  double user_ticks = keyed_count(buffer.text(), "user");
  double system_ticks = keyed_count(buffer.text(), "system");
  if (error || std::isnan(user_ticks + system_ticks))
    return row.explain(kCpuTime, {Reason::kCgroupFile, error, "cpuacct.stat"});

  // Whoever may write to cpuacct.usage can set it back to 0.
  if (total_ns < std::exchange(cpu_total_ns_, total_ns)) cpu_split_ = {};
  cpu_split_.advance(total_ns / 1e9, user_ticks, system_ticks);
  row[kUserSeconds] = cpu_split_.user_seconds;
  row[kSystemSeconds] = cpu_split_.system_seconds;
}

}  // namespace isometer
