#include "sampler/sampler.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <system_error>

#include "os/clock.h"
#include "reading/prefetch.h"
#include "threads/worker_pool.h"

namespace isometer {
namespace {

// It takes several slow reads to move a target off the tick thread, because any one can be preempted.
constexpr int kReadsToChangeSides = 3;
// Targets often hang together, as on one lock. After the first, the rest of that tick gets little patience.
constexpr int64_t kPatienceAfterTakeoverNs = 2 * kNanosPerMilli;

auto to_time_point(int64_t monotonic_ns) {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(monotonic_ns));
}

// False if there are no threads to be had.
template <typename Start>
bool try_thread(Start start) {
  try {
    start();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

Sampler::Sampler(SamplerOptions options) : options_(options), outbox_(options.layout, options.buffer_bytes) {}

void Sampler::start() {
  Lock lock(mutex_);
  if (has_started_ || is_closed_) return;
  first_tick_ns_ = now_ns();
  has_started_ = true;
  start_ticker();
  start_thread("isometer-watch", [self = shared_from_this()] { self->watch(); });
}

void Sampler::add(uint32_t id, Sources sources) {
  auto slot = std::make_shared<Slot>(Slot{id, Target(std::move(sources), options_.layout)});
  Lock lock(mutex_);
  if (is_closed_) return;
  if (live_slots_.contains(id)) throw std::invalid_argument("the sampler has that target already");
  slots_.push_back(slot);
  live_slots_[id] = slot;
  if (has_started_) read_aside(slot);
}

void Sampler::remove(uint32_t id) {
  Lock lock(mutex_);
  auto found = live_slots_.find(id);
  if (found == live_slots_.end()) return;
  SharedSlot slot = found->second;
  slot->is_leaving = true;
  if (!slot->is_being_read) read_aside(slot);
}

std::vector<uint32_t> Sampler::ended() {
  Lock lock(mutex_);
  return outbox_.ended();
}

void Sampler::drop(std::vector<uint32_t> ids) {
  std::ranges::sort(ids);
  Lock lock(mutex_);
  for (uint32_t id : ids) {
    if (auto found = live_slots_.find(id); found != live_slots_.end()) retire(*found->second);
  }
  outbox_.drop(ids);
  // The next tick would do this, but it may be hours away.
  if (!is_ticking_) std::erase_if(slots_, [](auto& slot) { return slot->is_retired; });
}

void Sampler::when_ready(std::function<void()> callback) {
  Lock lock(mutex_);
  outbox_.when_ready(std::move(callback));
  if (is_closed_) outbox_.announce();
}

void Sampler::take(Delivery& delivery) {
  Lock lock(mutex_);
  outbox_.take(delivery);
}

SamplerStats Sampler::stats() {
  Lock lock(mutex_);
  stats_.dropped = outbox_.dropped_ticks();
  stats_.dropped_children = outbox_.dropped_children();
  return stats_;
}

void Sampler::close() {
  Lock lock(mutex_);
  is_closed_ = true;
  for (const SharedSlot& slot : slots_) {
    slot->is_retired = true;
    if (!slot->is_being_read) release(*slot);
  }
  slots_.clear();
  live_slots_.clear();
  outbox_.announce();
  closing_.notify_all();
}

void Sampler::start_ticker() {
  start_thread("isometer-tick",
               [self = shared_from_this(), ticker = ticker_ + 1] { self->keep_time(ticker); });
  ticker_++;
}

void Sampler::keep_time(uint64_t ticker) {
  Lock lock(mutex_);
  while ((is_ticking_ || await_tick(lock)) && finish_tick(lock, ticker)) continue;
}

bool Sampler::await_tick(Lock& lock) {
  if (closing_.wait_until(lock, to_time_point(time_of(tick_ + 1)), [this] { return is_closed_; }))
    return false;
  int64_t tick = tick_at(now_ns());
  stats_.missed += tick - tick_ - 1;
  stats_.samples++;
  tick_ = tick;
  if (slots_.size() != live_slots_.size()) std::erase_if(slots_, [](auto& slot) { return slot->is_retired; });
  next_slot_ = 0;
  is_ticking_ = true;
  return true;
}

// False if this thread is no longer the one that keeps time.
bool Sampler::finish_tick(Lock& lock, uint64_t ticker) {
  while (next_slot_ < slots_.size()) {
    prefetch_next_slots();
    SharedSlot slot = slots_[next_slot_++];
    if (slot->is_retired) continue;
    if (slot->is_being_read) {
      skip(*slot);
    } else if (slot->is_read_aside || (!slot->has_been_read && slot->target.is_slow_to_open())) {
      read_aside(slot);
    } else {
      ticker_slot_ = slot.get();
      slot->is_being_read = true;
      read(lock, slot, tick_);
      if (ticker != ticker_) {
        announce_between_ticks();
        return false;
      }
      ticker_slot_ = nullptr;
    }
  }
  is_ticking_ = false;
  if (tick_ >= next_batch_tick_ || outbox_.is_half_full()) {
    next_batch_tick_ = tick_ + options_.ticks_per_batch;
    outbox_.announce();
  }
  return true;
}

// Each step follows pointers that the step before it fetched.
void Sampler::prefetch_next_slots() const {
  auto ahead = [&](size_t by) {
    return next_slot_ + by < slots_.size() ? slots_[next_slot_ + by].get() : nullptr;
  };
  if (const Slot* slot = ahead(4)) prefetch(slot, sizeof *slot);
  if (const Slot* slot = ahead(3)) slot->target.prefetch_lists();
  if (const Slot* slot = ahead(2)) slot->target.prefetch_sources();
  if (const Slot* slot = ahead(1); slot && !slot->is_being_read) slot->target.prefetch_for_read();
}

void Sampler::watch() {
  Lock lock(mutex_);
  int64_t impatient_tick = -1;
  while (!is_closed_) {
    int64_t now = now_ns();
    int64_t patience =
        is_ticking_ && tick_ == impatient_tick ? kPatienceAfterTakeoverNs : options_.patience_ns;
    int64_t since = ticker_slot_ ? ticker_slot_->read_since_ns : std::max(now, time_of(tick_ + 1));
    if (now - since >= patience && try_thread([this] { start_ticker(); })) {
      ticker_slot_->is_read_aside = true;
      ticker_slot_->contrary_reads = 0;
      ticker_slot_ = nullptr;
      impatient_tick = tick_;
    }
    bool is_overdue = since + patience <= now;
    int64_t next_look = is_overdue ? now + kPatienceAfterTakeoverNs : since + patience;
    if (is_ticking_ && !ticker_slot_) next_look = std::min(next_look, now + patience);
    closing_.wait_until(lock, to_time_point(next_look));
  }
}

// The caller has marked the slot as being read. The lock is released meanwhile.
void Sampler::read(Lock& lock, const SharedSlot& slot, int64_t tick) {
  bool is_last = slot->is_leaving;
  int64_t began_ns = slot->read_since_ns = now_ns();
  lock.unlock();
  slot->target.read();
  int64_t took_ns = now_ns() - began_ns;
  lock.lock();
  slot->is_being_read = false;
  if (slot->is_retired) return release(*slot);

  if (took_ns <= options_.deadline_ns) {
    int64_t waited_ns = std::max<int64_t>(slot->target.sample().waited_until_ns - began_ns, 0);
    double time_ns = began_ns + (waited_ns + took_ns) / 2 - options_.epoch_ns;
    outbox_.publish({time_ns / kNanosPerSecond, tick, slot->id}, slot->target);
  } else {
    stats_.discarded++;
  }
  judge_pace(*slot, took_ns);
  slot->has_been_read = true;
  if (is_last || slot->target.has_ended()) return retire(*slot);
  if (slot->is_leaving) read_aside(slot);
}

void Sampler::read_aside(const SharedSlot& slot) {
  auto job = [self = shared_from_this(), slot] {
    Lock lock(self->mutex_);
    // Callers wait for a target's first and last rows, so these do not wait for a batch to fill.
    bool is_awaited = !slot->has_been_read || slot->is_leaving;
    self->read(lock, slot, self->tick_at(now_ns()));
    if (is_awaited) self->next_batch_tick_ = 0;
    self->announce_between_ticks();
  };
  slot->read_since_ns = now_ns();
  slot->is_being_read = try_thread([&] { submit_job(job); });
  if (!slot->is_being_read) stats_.discarded++;
}

void Sampler::judge_pace(Slot& slot, int64_t took_ns) {
  bool is_slow = took_ns > std::min(options_.interval_ns / 2, options_.patience_ns);
  slot.contrary_reads = is_slow == slot.is_read_aside ? 0 : slot.contrary_reads + 1;
  if (slot.contrary_reads < kReadsToChangeSides) return;
  slot.is_read_aside = is_slow;
  slot.contrary_reads = 0;
}

// Its last read is still out, so it gets no second.
void Sampler::skip(Slot& slot) {
  bool is_overdue = now_ns() - slot.read_since_ns > options_.deadline_ns;
  bool is_coming_or_going = slot.is_leaving || (!slot.has_been_read && !slot.is_read_aside);
  if (is_overdue || !is_coming_or_going) stats_.discarded++;
  if (is_overdue && slot.is_leaving) retire(slot);
}

void Sampler::retire(Slot& slot) {
  slot.is_retired = true;
  outbox_.add_end(slot.id);
  if (!slot.is_being_read) release(slot);
  live_slots_.erase(slot.id);
}

void Sampler::release(Slot& slot) {
  Sources sources = slot.target.release_sources();
  if (sources.empty() || !slot.target.is_slow_to_open()) return;
  try_thread([&] { submit_job([doomed = std::make_shared<Sources>(std::move(sources))] {}); });
}

// Where every tick is a batch, the next may be hours away.
void Sampler::announce_between_ticks() {
  if ((options_.ticks_per_batch == 1 || next_batch_tick_ == 0) && !is_ticking_) outbox_.announce();
}

}  // namespace isometer
