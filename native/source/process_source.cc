#include <csignal>

#include "source/file_sources.h"

namespace isometer {
namespace {

class ProcessSource : public Source {
 public:
  ProcessSource(pid_t pid, ProcessTreeOptions options, MetricColumns columns)
      : tree_(pid, options), columns_(std::move(columns)), opens_bpf_(options.bpf_from_processes == 0) {}

  bool is_slow_to_open() const override { return opens_bpf_; }

  Life read(Sample& sample) override {
    Row row;
    int error = tree_.read(row, sample.children);
    if (error) {
      // What a root used before it was reaped is unknown. Its old totals under a new time would show it as
      // idle.
      Reason reason = error == ESRCH ? Reason::kReaped : Reason(Reason::kRootFile, error, "/proc/PID/stat");
      row.explain(metrics_of(columns_), reason);
      if (error != ESRCH) sample.children.fail(Family::kThread, reason);
    }
    sample.fill(row, columns_);
    if (sample.notes.name != tree_.root_name()) sample.notes.name = tree_.root_name();
    sample.notes.uses_bpf = tree_.uses_bpf();
    return error == ESRCH || tree_.has_exited() ? Life::kEnded : Life::kContinues;
  }

 private:
  ProcessTree tree_;
  MetricColumns columns_;
  bool opens_bpf_;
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

}  // namespace

std::unique_ptr<Source> make_process_source(pid_t pid, ProcessTreeOptions options, MetricColumns columns) {
  options.metrics = metrics_of(columns);
  return std::make_unique<ProcessSource>(pid, options, std::move(columns));
}

std::unique_ptr<Source> make_pid_source(pid_t pid) { return std::make_unique<PidSource>(pid); }

}  // namespace isometer
