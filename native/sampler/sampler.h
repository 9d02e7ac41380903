#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "sampler/outbox.h"

namespace isometer {

struct SamplerOptions {
  RowLayout layout;
  size_t buffer_bytes = 0;
  // Rows are timed from this moment of the monotonic clock.
  int64_t epoch_ns = 0;
  int64_t interval_ns = 0;
  int64_t ticks_per_batch = 1;
  // The result of a read that takes longer is discarded.
  int64_t deadline_ns = 0;
  // How long one read may hold up the other targets.
  int64_t patience_ns = 0;
};

struct SamplerStats {
  // Ticks.
  uint64_t samples = 0;
  uint64_t missed = 0;
  uint64_t dropped = 0;
  // Readings of one target.
  uint64_t discarded = 0;
  // Children that began and ended within the ticks that were dropped.
  uint64_t dropped_children = 0;
};

// Reads its targets in turn at every tick, on a thread of its own. A second thread watches the first: if a
// read outlasts its patience, that thread is left to it and a new one carries on. A target that has been
// stuck or slow is then read aside, on the worker pool, until it is quick again.
//
// No method blocks or joins a thread, and any thread may call any. Own it through a shared_ptr, and close it.
class Sampler : public std::enable_shared_from_this<Sampler> {
 public:
  explicit Sampler(SamplerOptions options);

  // The first tick is now. Only the first call counts. Throws std::system_error if there are no threads to be
  // had.
  void start();

  // After the start, a target is read once as soon as it is added. Throws if `id` is in use.
  void add(uint32_t id, Sources sources);
  // Reads the target one last time, and reports its end.
  void remove(uint32_t id);
  // The targets whose end has yet to be taken, in the order in which they ended.
  std::vector<uint32_t> ended();
  // Nothing more is delivered of these targets, not even their end or the rows that were read.
  void drop(std::vector<uint32_t> ids);

  // `callback` runs once, on any thread, when a batch is due or the sampler has closed. It must not call
  // back.
  void when_ready(std::function<void()> callback);
  void take(Delivery& delivery);
  SamplerStats stats();

  // What has been read can still be taken.
  void close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    uint32_t id;
    Target target;
    bool is_being_read = false;
    bool is_read_aside = false;
    bool has_been_read = false;
    bool is_leaving = false;
    bool is_retired = false;
    int64_t read_since_ns = 0;
    // Consecutive reads that were slow on the tick thread, or fast on a worker. Enough of them move the
    // target to the other.
    int contrary_reads = 0;
  };
  using SharedSlot = std::shared_ptr<Slot>;

  int64_t time_of(int64_t tick) const { return first_tick_ns_ + tick * options_.interval_ns; }
  int64_t tick_at(int64_t time_ns) const { return (time_ns - first_tick_ns_) / options_.interval_ns; }

  void start_ticker();
  void keep_time(uint64_t ticker);
  bool await_tick(Lock& lock);
  bool finish_tick(Lock& lock, uint64_t ticker);
  void prefetch_next_slots() const;
  void watch();

  void read(Lock& lock, const SharedSlot& slot, int64_t tick);
  void read_aside(const SharedSlot& slot);
  void judge_pace(Slot& slot, int64_t took_ns);
  void skip(Slot& slot);
  void retire(Slot& slot);
  void release(Slot& slot);
  void announce_between_ticks();

  const SamplerOptions options_;
  std::mutex mutex_;
  std::condition_variable closing_;
  Outbox outbox_;
  SamplerStats stats_;
  std::vector<SharedSlot> slots_;
  std::unordered_map<uint32_t, SharedSlot> live_slots_;
  bool has_started_ = false;
  bool is_closed_ = false;

  int64_t first_tick_ns_ = 0;
  int64_t tick_ = -1;
  int64_t next_batch_tick_ = 0;
  // The thread that keeps time. Those with a lower number were left behind in a read.
  uint64_t ticker_ = 0;
  bool is_ticking_ = false;
  size_t next_slot_ = 0;
  Slot* ticker_slot_ = nullptr;
};

}  // namespace isometer
