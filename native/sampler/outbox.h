#pragma once

#include <functional>
#include <map>
#include <vector>

#include "sampler/ring.h"
#include "sampler/source.h"

namespace isometer {

struct TargetStatus {
  // Why each column was last absent.
  std::vector<Reason> absences;
  TargetNotes notes;
};

// All that has happened since the last was taken.
struct Delivery {
  explicit Delivery(size_t columns) : rows(columns) {}

  Ring rows;
  // Only the latest for each target, so that a consumer that never comes costs no memory.
  std::map<uint32_t, TargetStatus> statuses;
  std::vector<uint32_t> ended;
};

// Holds results until the consumer takes them, and tells it when to. The caller does the locking.
class Outbox {
 public:
  Outbox(size_t columns, size_t buffer_bytes)
      : pending_(columns), least_rows_(buffer_bytes / Ring::row_bytes(columns)) {}

  // However small the buffer, whole ticks must fit.
  void make_room_for(size_t targets);

  void add_row(RowHeader header, std::span<const double> values);
  void set_status(uint32_t target, const TargetStatus& status) { pending_.statuses[target] = status; }
  void add_end(uint32_t target) { pending_.ended.push_back(target); }
  const std::vector<uint32_t>& ended() const { return pending_.ended; }
  // Removes all that it holds of `targets`, which must be sorted.
  void drop(std::span<const uint32_t> targets);

  uint64_t dropped_ticks() const { return dropped_ticks_; }
  bool is_half_full() const { return 2 * pending_.rows.size() >= pending_.rows.capacity(); }

  // Calls `callback` once, as soon as there has been an `announce` since the last `take`, or
  // another callback takes its place.
  void when_ready(std::function<void()> callback);
  void announce();

  // Swaps buffers with `delivery`, so that no copy is made under the lock.
  void take(Delivery& delivery);

 private:
  Delivery pending_;
  size_t least_rows_;
  uint64_t dropped_ticks_ = 0;
  int64_t last_dropped_tick_ = -1;
  bool is_ready_ = false;
  std::function<void()> callback_;
};

}  // namespace isometer
