#include "sampler/outbox.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace isometer {

void Outbox::make_room_for(size_t targets) {
  pending_.rows.reserve(std::max(least_rows_, std::bit_ceil(2 * targets)));
}

void Outbox::add_row(RowHeader header, std::span<const double> values) {
  if (pending_.rows.size() == pending_.rows.capacity()) {
    int64_t tick = pending_.rows.drop_oldest_tick();
    // A slow target's row can arrive after the rest of its tick.
    if (tick > last_dropped_tick_) dropped_ticks_++;
    last_dropped_tick_ = std::max(last_dropped_tick_, tick);
  }
  pending_.rows.push(header, values);
}

void Outbox::drop(std::span<const uint32_t> targets) {
  pending_.rows.drop_rows_of(targets);
  for (uint32_t target : targets) pending_.statuses.erase(target);
  std::erase_if(pending_.ended, [&](uint32_t target) { return std::ranges::binary_search(targets, target); });
}

void Outbox::when_ready(std::function<void()> callback) {
  if (auto displaced = std::exchange(callback_, std::move(callback))) displaced();
  if (is_ready_) announce();
}

void Outbox::announce() {
  is_ready_ = true;
  if (callback_) std::exchange(callback_, nullptr)();
}

void Outbox::take(Delivery& delivery) {
  delivery.rows.clear();
  delivery.rows.reserve(pending_.rows.capacity());
  delivery.statuses.clear();
  delivery.ended.clear();
  std::swap(delivery, pending_);
  is_ready_ = false;
}

}  // namespace isometer
