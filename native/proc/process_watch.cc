#include "proc/process_watch.h"

#include "os/system_error.h"
#include "proc/trace_library.h"
#include "threads/worker_pool.h"

namespace isometer {
namespace {

constexpr int64_t kThriftFactor = 50;
constexpr int64_t kLongestThriftyGapNs = 500 * kNanosPerMilli;

}  // namespace

std::vector<FeedFailure> ProcessWatch::open() {
  std::lock_guard lock(reading_);
  if (is_finished_ || std::exchange(is_open_, true)) throw std::logic_error("a watch is opened only once");
  const RegistryOptions& scope = options_.registry;
  ProcessRegistry& registry = log_.registry();
  std::vector<FeedFailure> failures;
  for (ProcessFeedOptions::Kind kind : options_.feeds) {
    FeedFailure failure;
    auto feed =
        open_process_feed({kind, !scope.root && scope.cgroup.empty(), scope.reads_arguments}, failure);
    // perf can be open to us, and still refuse another user's process.
    if (int error = feed && scope.root ? feed->follow(scope.root) : 0) {
      failure = {error, kind == ProcessFeedOptions::kBpf ? "bpf" : "perf_event_open"};
    } else if (feed) {
      registry.use(std::move(feed));
      break;
    }
    failures.push_back(failure);
  }
  if (int error = log_.read()) throw SystemError(error, "read", process_path(scope.root, "stat").c_str());
  start_thread("isometer-procs", [self = shared_from_this()] { self->keep_time(); });
  return failures;
}

void ProcessWatch::read() {
  std::lock_guard lock(reading_);
  if (!is_finished_) log_.read();
}

void ProcessWatch::finish() {
  stop();
  std::lock_guard lock(reading_);
  if (std::exchange(is_finished_, true)) return;
  log_.finish();
  log_.registry().close();
}

void ProcessWatch::stop() {
  std::lock_guard lock(mutex_);
  is_stopped_ = true;
  stopping_.notify_all();
}

void ProcessWatch::keep_time() {
  using Clock = std::chrono::steady_clock;
  using std::chrono::nanoseconds;
  nanoseconds longest(options_.interval_ns);
  nanoseconds shortest = std::min(nanoseconds(options_.first_interval_ns), longest);
  Clock::time_point began = Clock::now(), tick = began + shortest;
  std::unique_lock lock(mutex_);
  while (!stopping_.wait_until(lock, tick, [&] { return is_stopped_; })) {
    lock.unlock();
    int64_t cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    read();
    cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    std::chrono::nanoseconds rest(options_.is_thrifty ? std::min(cpu_ns * kThriftFactor, kLongestThriftyGapNs)
                                                      : 0);
    nanoseconds interval = std::clamp<nanoseconds>((tick - began) / 4, shortest, longest);
    tick += ((Clock::now() + rest - tick) / interval + 1) * interval;
    lock.lock();
  }
}

}  // namespace isometer
