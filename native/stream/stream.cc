#include "stream/stream.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "os/clock.h"
#include "os/files.h"
#include "os/seccomp.h"
#include "os/system_error.h"
#include "os/unique_fd.h"
#include "reading/text.h"
#include "stream/record_queue.h"
#include "threads/worker_pool.h"

namespace isometer {
namespace {

// How far our time namespace has put the monotonic clock ahead of the kernel's: see time_namespaces(7).
int64_t monotonic_offset_ns() {
  std::string offsets = read_file("/proc/self/timens_offsets").value_or("");
  std::string_view line = find_line(offsets, "monotonic");
  int64_t seconds = parse_integer<int64_t>(take_word(line)).value_or(0);
  return seconds * kNanosPerSecond + parse_integer<int64_t>(take_word(line)).value_or(0);
}

// From Linux 6.12, a thread that asks for a short time slice runs sooner when it wakes, and gets no more CPU
// time. On a busy machine, a ring would otherwise fill, or a brief process end, while we wait our turn.
void ask_for_short_slices() {
  // As in sched_setattr(2).
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (guarded_syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime_ns = 100'000;
  guarded_syscall(SYS_sched_setattr, 0, &attributes, 0);
}

UniqueFd checked(int fd, const char* call) {
  if (fd < 0) throw SystemError(errno, call);
  return UniqueFd(fd);
}

}  // namespace

class Stream::State {
 public:
  explicit State(StreamOptions options) : options_(std::move(options)) {
    // Edge-triggered, so that neither has to be read.
    watch(wake_.get(), EPOLLIN | EPOLLET);
    watch(timer_.get(), EPOLLIN | EPOLLET);
  }

  void add(std::shared_ptr<KernelRing> ring, uint16_t tag) {
    std::lock_guard lock(mutex_);
    // Edge-triggered, because a ring whose writers have all ended stays ready for good.
    watch(ring->descriptor(), EPOLLIN | EPOLLET);
    rings_.push_back({std::move(ring), tag});
  }

  void remove(const KernelRing& ring) {
    std::lock_guard lock(mutex_);
    auto found = std::ranges::find(rings_, &ring, [](const TaggedRing& entry) { return entry.ring.get(); });
    if (found == rings_.end()) return;
    drain(*found);
    lost_ += found->ring->count_lost();
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, ring.descriptor(), nullptr);
    rings_.erase(found);
  }

  uint64_t take(const std::function<void(const StreamRecord&)>& visit) {
    std::unique_lock lock(mutex_);
    // A record from before this moment may have its cause in a ring that is drained earlier than its own. The
    // cause was written before this moment too, so it is not missed. That does not hold for later records.
    int64_t until_ns = now_ns();
    drain_rings();
    uint64_t lost = lost_;
    for (const TaggedRing& entry : rings_) lost += entry.ring->count_lost();
    RecordQueue taken = queue_.take_until(until_ns);
    if (has_noticed_) eventfd_write(wake_.get(), 1);
    lock.unlock();
    taken.visit_in_order(visit);
    return lost;
  }

  void run() {
    while (drain_unless_stopped()) {
      set_timer(let_observer_work());
      pace();
      epoll_event ready[16];
      epoll_wait(epoll_.get(), ready, std::size(ready), -1);
    }
  }

  void finish() {
    options_.observer = nullptr;
    std::lock_guard lock(mutex_);
    has_finished_ = true;
    finished_.notify_one();
  }

  void stop() {
    constexpr auto kStuckAfter = std::chrono::milliseconds(100);
    std::unique_lock lock(mutex_);
    is_stopped_ = true;
    rings_.clear();
    queue_ = {};
    eventfd_write(wake_.get(), 1);
    if (!finished_.wait_for(lock, kStuckAfter, [this] { return has_finished_; })) return;
    for (UniqueFd* fd : {&epoll_, &wake_, &timer_}) fd->reset();
  }

 private:
  struct TaggedRing {
    std::shared_ptr<KernelRing> ring;
    uint16_t tag;
  };

  void watch(int fd, uint32_t events) {
    epoll_event interest{.events = events, .data = {}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &interest) < 0) throw SystemError(errno, "epoll_ctl");
  }

  void enqueue(const StreamRecord& record) {
    if (queue_.size_bytes() + RecordQueue::cost_of(record.bytes.size()) > options_.most_queued_bytes) {
      lost_++;
      return;
    }
    try {
      StreamRecord copy = queue_.push(record);
      if (record.is_note || !options_.observer) return;
      options_.observer->notice(copy);
      has_noticed_ = true;
    } catch (const std::bad_alloc&) {
      lost_++;
    }
  }

  void drain(const TaggedRing& entry) {
    entry.ring->drain([&](int64_t time_ns, Bytes bytes) {
      enqueue({time_ns + offset_ns_, bytes, false, entry.tag});
    });
  }

  void drain_rings() {
    for (const TaggedRing& entry : rings_) drain(entry);
  }

  bool drain_unless_stopped() {
    std::lock_guard lock(mutex_);
    drain_rings();
    has_noticed_ = false;
    return !is_stopped_;
  }

  int64_t let_observer_work() {
    if (!options_.observer) return StreamObserver::kNever;
    try {
      return options_.observer->work([this](Bytes note) {
        std::lock_guard lock(mutex_);
        if (!is_stopped_) enqueue({now_ns(), note, true});
      });
    } catch (const std::bad_alloc&) {
      return StreamObserver::kNever;
    }
  }

  void set_timer(int64_t time_ns) {
    if (std::exchange(timer_ns_, time_ns) == time_ns) return;
    itimerspec setting{};
    if (time_ns != StreamObserver::kNever) setting.it_value = to_timespec(std::max<int64_t>(time_ns, 1));
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  // Each wake moves `paid_until_ns_` on by one interval, and it may be ahead of the clock by one burst.
  void pace() {
    int64_t now = now_ns();
    paid_until_ns_ = std::max(paid_until_ns_, now) + options_.wake_interval_ns;
    int64_t excess_ns = paid_until_ns_ - now - options_.wakes_in_burst * options_.wake_interval_ns;
    if (excess_ns > 0) std::this_thread::sleep_for(std::chrono::nanoseconds(excess_ns));
  }

  StreamOptions options_;
  const int64_t offset_ns_ = monotonic_offset_ns();
  UniqueFd epoll_ = checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
  UniqueFd wake_ = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  UniqueFd timer_ = checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create");

  // Only the stream's thread uses these.
  int64_t timer_ns_ = StreamObserver::kNever;
  int64_t paid_until_ns_ = 0;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::vector<TaggedRing> rings_;
  RecordQueue queue_;
  // By the queue, and by rings that have been removed.
  uint64_t lost_ = 0;
  // The observer has been shown a record since it last began to work.
  bool has_noticed_ = false;
  bool is_stopped_ = false;
  bool has_finished_ = false;
};

Stream::Stream(StreamOptions options) : state_(std::make_shared<State>(std::move(options))) {
  start_thread("isometer-stream", [state = state_] {
    ask_for_short_slices();
    state->run();
    state->finish();
  });
}

Stream::~Stream() { state_->stop(); }

void Stream::add(std::shared_ptr<KernelRing> ring, uint16_t tag) { state_->add(std::move(ring), tag); }

void Stream::remove(const KernelRing& ring) { state_->remove(ring); }

uint64_t Stream::take(const std::function<void(const StreamRecord&)>& visit) { return state_->take(visit); }

}  // namespace isometer
