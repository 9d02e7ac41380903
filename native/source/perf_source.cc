#include "source/perf_source.h"

#include <algorithm>
#include <optional>

#include "os/system_error.h"
#include "perf/hotplug.h"
#include "reading/prefetch.h"

namespace isometer {
namespace {

class PerfSource : public Source {
 public:
  explicit PerfSource(PerfSourceOptions options)
      : options_(std::move(options)), tallies_(options_.counts_per_unit.size()), events_(tallies_.size()) {}

  bool is_slow_to_open() const override { return true; }

  void prefetch_for_read() const override {
    if (counters_) counters_->prefetch_for_read();
    prefetch(tallies_);
    prefetch(events_);
    prefetch(options_.counts_per_unit);
  }

  Life read(Sample& sample) override {
    if (!counters_ && !open_error_) open(sample.notes);
    int error = counters_ ? (counters_->read(tallies_) ? 0 : errno) : open_error_;
    Reason failure = error ? Reason(Reason::kCountingFailed, error) : Reason();
    // A cgroup is counted on each CPU apart, and a CPU that comes online has no counter.
    if (counters_ && !options_.cgroup.empty() && hotplug_generation() != hotplug_generation_)
      failure = Reason::kCpuHotplug;
    for (size_t event = 0; event < events_.size(); event++) {
      size_t column = options_.first_column + 2 * event;
      if (failure) {
        sample.absences[column] = failure;
      } else if (int refusal = counters_->status()[event].error) {
        sample.absences[column] = {Reason::kEventRefused, refusal};
      } else {
        add_up(event, column, sample);
      }
    }
    return Life::kContinues;
  }

 private:
  struct Event {
    Tally counted;
    double total = 0;
    bool is_planned = false;
  };

  // Each span is scaled by its own coverage. Scaling the total afresh could make it fall.
  void add_up(size_t index, size_t column, Sample& sample) {
    Event& event = events_[index];
    if (!event.is_planned) return;
    std::optional<Estimate> span =
        estimate(tallies_[index] - event.counted, counters_->status()[index].scaled);
    sample.values[column + 1] = span ? span->coverage : 0;
    if (!span) {
      sample.absences[column] = Reason::kNeverCounted;
      return;
    }
    event.counted = tallies_[index];
    event.total += span->value;
    sample.values[column] = std::round(event.total) / options_.counts_per_unit[index];
  }

  void open(TargetNotes& notes) {
    hotplug_generation_ = hotplug_generation();
    // A thread can exit between being listed and being opened.
    constexpr int kAttempts = 20;
    for (int attempt = 0; attempt < kAttempts; attempt++) {
      open_error_ = try_open();
      if (open_error_ != ESRCH) break;
    }
    if (open_error_) return;
    notes.counts_user_mode_only = std::ranges::any_of(counters_->status(), &EventStatus::user_mode_only);
    for (const GroupSpec& group : options_.groups) {
      for (const CounterSpec& counter : group.counters) events_[counter.event].is_planned = true;
    }
  }

  int try_open() {
    CounterTarget target{
        .cgroup = options_.cgroup, .tasks = {}, .follows_children = options_.tree.follows_children};
    if (target.cgroup.empty()) {
      target.start_on_exec = options_.start_on_exec;
      ProcessTree tree(options_.pid, options_.tree);
      if (int error = tree.list_threads(target.tasks)) return error;
    }
    try {
      counters_.emplace(target, options_.groups, events_.size());
      return 0;
    } catch (const SystemError& error) {
      return error.number;
    }
  }

  PerfSourceOptions options_;
  std::optional<CounterSet> counters_;
  int open_error_ = 0;
  uint64_t hotplug_generation_ = 0;
  std::vector<Tally> tallies_;
  std::vector<Event> events_;
};

}  // namespace

std::unique_ptr<Source> make_perf_source(PerfSourceOptions options) {
  return std::make_unique<PerfSource>(std::move(options));
}

}  // namespace isometer
