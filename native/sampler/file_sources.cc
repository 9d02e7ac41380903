#include "sampler/file_sources.h"

#include <sys/stat.h>

#include <csignal>

#include "cgroup/cgroup_reader.h"
#include "host/host_reader.h"
#include "reading/prefetch.h"

namespace isometer {
namespace {

MetricSet metrics_of(const MetricColumns& columns) {
  MetricSet metrics;
  for (const MetricColumn& column : columns) metrics.set(column.metric);
  return metrics;
}

// Returns how many have a value.
size_t copy_columns(const Row& row, const MetricColumns& columns, Sample& sample) {
  size_t present = 0;
  for (auto [metric, column] : columns) {
    if (std::isnan(row.values[metric])) {
      sample.absences[column] = row.absences[metric];
    } else {
      sample.values[column] = row.values[metric];
      present++;
    }
  }
  return present;
}

class ProcessSource : public Source {
 public:
  ProcessSource(pid_t pid, ProcessTreeOptions options, MetricColumns columns)
      : tree_(pid, options), columns_(std::move(columns)) {}

  Life read(Sample& sample) override {
    Row row;
    int error = tree_.read(row);
    // What a root used before it was reaped is unknown. Its old totals under a new time would show it as
    // idle.
    if (error == ESRCH) row.explain(metrics_of(columns_), Reason::kReaped);
    if (error) row.explain(metrics_of(columns_), {Reason::kProcessFile, error, "/proc/PID/stat"});
    copy_columns(row, columns_, sample);
    if (sample.notes.name != tree_.root_name()) sample.notes.name = tree_.root_name();
    return error == ESRCH || tree_.has_exited() ? Life::kEnded : Life::kContinues;
  }

 private:
  ProcessTree tree_;
  MetricColumns columns_;
};

class PidSource : public Source {
 public:
  explicit PidSource(pid_t pid) : pid_(pid) {}

  Life read(Sample&) override {
    return kill(pid_, 0) != 0 && errno == ESRCH ? Life::kEnded : Life::kContinues;
  }

 private:
  pid_t pid_;
};

class CgroupSource : public Source {
 public:
  CgroupSource(Cgroups cgroups, std::string directory, MetricColumns columns)
      : columns_(std::move(columns)),
        directory_(std::move(directory)),
        inode_(find_inode()),
        reader_(std::move(cgroups), metrics_of(columns_)) {
    reader_.omit_io_operations();
  }

  void prefetch_for_read() const override {
    if (columns_.empty()) return;
    prefetch(columns_);
    reader_.prefetch_for_read();
  }

  Life read(Sample& sample) override {
    size_t present = columns_.empty() ? 0 : read_columns(sample);
    if (!is_in_doubt(present) || (inode_ != 0 && find_inode() == inode_)) return Life::kContinues;
    // Whatever was opened by name may have come from a new cgroup in its place.
    for (auto [metric, column] : columns_) {
      sample.values[column] = kAbsent;
      sample.absences[column] = Reason::kCgroupRemoved;
    }
    return Life::kEnded;
  }

 private:
  static constexpr int64_t kIdleCheckNs = kNanosPerSecond;

  size_t read_columns(Sample& sample) {
    Row row;
    reader_.read(row);
    return copy_columns(row, columns_, sample);
  }

  ino_t find_inode() const {
    struct stat status {};
    return stat(directory_.c_str(), &status) == 0 ? status.st_ino : 0;
  }

  // A file that was kept open fails once its cgroup has gone, which usually saves asking.
  bool is_in_doubt(size_t present) {
    bool has_changed = std::exchange(present_, present) != present;
    if (present > 0) return has_changed || !reader_.holds_a_file();
    int64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
    if (!has_changed && now < next_check_ns_) return false;
    next_check_ns_ = now + kIdleCheckNs;
    return true;
  }

  MetricColumns columns_;
  size_t present_ = 0;
  int64_t next_check_ns_ = 0;
  std::string directory_;
  ino_t inode_;
  CgroupReader reader_;
};

class HostSource : public Source {
 public:
  explicit HostSource(MetricColumns columns) : reader_(metrics_of(columns)), columns_(std::move(columns)) {}

  Life read(Sample& sample) override {
    Row row;
    reader_.read(row);
    copy_columns(row, columns_, sample);
    return Life::kContinues;
  }

 private:
  HostReader reader_;
  MetricColumns columns_;
};

}  // namespace

std::unique_ptr<Source> make_process_source(pid_t pid, ProcessTreeOptions options, MetricColumns columns) {
  options.metrics = metrics_of(columns);
  if (columns.empty()) options.follows_children = false;
  return std::make_unique<ProcessSource>(pid, options, std::move(columns));
}

std::unique_ptr<Source> make_pid_source(pid_t pid) { return std::make_unique<PidSource>(pid); }

std::unique_ptr<Source> make_cgroup_source(Cgroups cgroups, std::string directory, MetricColumns columns) {
  return std::make_unique<CgroupSource>(std::move(cgroups), std::move(directory), std::move(columns));
}

std::unique_ptr<Source> make_host_source(MetricColumns columns) {
  return std::make_unique<HostSource>(std::move(columns));
}

}  // namespace isometer
