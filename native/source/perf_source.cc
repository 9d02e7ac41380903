#include "source/perf_source.h"

#include <algorithm>
#include <optional>

#include "os/clock.h"
#include "os/system_error.h"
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
    // The totals go on in the next row, but the span that ends here is known to be short of some counts.
    if (!error && std::exchange(gaps_, counters_->gaps()) != counters_->gaps()) failure = Reason::kCpuHotplug;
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
    open_error_ = options_.cgroup.empty() ? open_on_threads() : open_on({});
    if (open_error_) return;
    notes.counts_user_mode_only = std::ranges::any_of(counters_->status(), &EventStatus::user_mode_only);
    for (const GroupSpec& group : options_.groups) {
      for (const CounterSpec& counter : group.counters) events_[counter.event].is_planned = true;
    }
  }

  // A thread that is born after the listing is counted only if its creator's counters were open by then, and
  // nothing tells which. So the opening is repeated while threads appear, but only a few times.
  int open_on_threads() {
    constexpr int kAttempts = 3;
    std::vector<pid_t> threads;
    int error = list_threads(threads);
    for (int attempt = 1; !error; attempt++) {
      error = open_on(threads);
      if ((error && error != ESRCH) || attempt == kAttempts) break;
      std::vector<pid_t> later;
      if (list_threads(later) || std::ranges::includes(threads, later)) break;
      threads = std::move(later);
      error = 0;
    }
    return error;
  }

  // In ascending order.
  int list_threads(std::vector<pid_t>& threads) const {
    int error = ProcessTree(options_.pid, options_.tree).list_threads(threads);
    std::ranges::sort(threads);
    return error;
  }

  int open_on(const std::vector<pid_t>& threads) {
    // Whether a CPU has come online is asked no more often than this, since a read may come each millisecond.
    constexpr int64_t kCpuListMaxAgeNs = kNanosPerSecond / 4;
    CounterTarget target{.cgroup = options_.cgroup,
                         .tasks = threads,
                         .start_on_exec = options_.cgroup.empty() && options_.start_on_exec,
                         .follows_children = options_.tree.follows_children,
                         .cpu_list_max_age_ns = kCpuListMaxAgeNs};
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
  uint32_t gaps_ = 0;
  std::vector<Tally> tallies_;
  std::vector<Event> events_;
};

}  // namespace

std::unique_ptr<Source> make_perf_source(PerfSourceOptions options) {
  return std::make_unique<PerfSource>(std::move(options));
}

}  // namespace isometer
