#include <sys/stat.h>

#include "cgroup/cgroup_reader.h"
#include "reading/prefetch.h"
#include "source/file_sources.h"

namespace isometer {
namespace {

class CgroupSource : public Source {
 public:
  CgroupSource(Cgroups cgroups, std::string directory, MetricColumns columns, bool keeps_files)
      : columns_(std::move(columns)),
        directory_(std::move(directory)),
        inode_(find_inode()),
        reader_(std::move(cgroups), metrics_of(columns_)) {
    if (!keeps_files) reader_.keep_no_files();
  }

  void prefetch_for_read() const override {
    if (columns_.empty()) return;
    prefetch(columns_);
    reader_.prefetch_for_read();
  }

  Life read(Sample& sample) override {
    Row row;
    if (!columns_.empty() || sample.children.wants(Family::kDisk))
      reader_.read(row, sample.children, sample.round);
    size_t present = sample.fill(row, columns_);
    if (!may_be_removed(present) || still_exists(sample.round)) return Life::kContinues;
    // Whatever was opened by name may have come from a new cgroup in its place.
    for (const MetricColumn& own : columns_) {
      sample.values[own.column] = kAbsent;
      sample.absences[own.column] = Reason::kCgroupRemoved;
    }
    sample.children.fail(Family::kDisk, Reason::kCgroupRemoved);
    return Life::kEnded;
  }

 private:
  static constexpr int64_t kIdleCheckNs = kNanosPerSecond;

  ino_t find_inode() const {
    struct stat status {};
    return stat(directory_.c_str(), &status) == 0 ? status.st_ino : 0;
  }

  bool still_exists(CgroupRound* round) const {
    return inode_ != 0 && ((round && round->inode_of(directory_) == inode_) || find_inode() == inode_);
  }

  // A file that is kept open fails once its cgroup is removed. So while as many values are present as at the
  // last read, the directory need not be looked up. With no values at all, it is looked up each second.
  bool may_be_removed(size_t present) {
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

}  // namespace

std::unique_ptr<Source> make_cgroup_source(Cgroups cgroups, std::string directory, MetricColumns columns,
                                           bool keeps_files) {
  return std::make_unique<CgroupSource>(std::move(cgroups), std::move(directory), std::move(columns),
                                        keeps_files);
}

}  // namespace isometer
