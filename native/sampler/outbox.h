#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "sampler/ring.h"
#include "source/target.h"

namespace isometer {

// What has happened to the targets, or to their children of one family, since the last delivery. Children go
// by numbers that the outbox gives them.
struct DeliveredTable {
  struct Status {
    TargetStatus status;
    // These two are only for a child.
    uint32_t parent = 0;
    pid_t pid = 0;
  };
  struct End {
    uint32_t child;
    // The newest tick of any target when it ended. Rows of later ticks come after all of its own.
    int64_t tick;
  };

  explicit DeliveredTable(size_t columns) : rows(columns) {}

  Ring rows;
  // Only the latest for each, so that a consumer that never comes costs no memory. A new child always has
  // one.
  std::map<uint32_t, Status> statuses;
  std::vector<uint32_t> ended;
  // Children that have both begun and ended, oldest first. Each is forgotten once its rows are dropped.
  // Taking the delivery moves the rest to `ended`.
  std::deque<End> brief;
};

struct Delivery {
  explicit Delivery(const RowLayout& layout);

  DeliveredTable own;
  std::deque<DeliveredTable> families;
};

// Holds results until the consumer takes them, and tells it when to. The caller does the locking.
class Outbox {
 public:
  // Each table has a buffer of `buffer_bytes`, or more if two ticks need it.
  Outbox(const RowLayout& layout, size_t buffer_bytes) : pending_(layout), buffer_bytes_(buffer_bytes) {}

  // Adds the latest reading of a target and its children, with any status that the consumer has not had yet.
  void publish(RowHeader header, Target& target);
  // The end of a target is the end of its children too.
  void add_end(uint32_t target) { pending_.own.ended.push_back(target); }
  const std::vector<uint32_t>& ended() const { return pending_.own.ended; }
  // Removes all that it holds of `targets`, which must be sorted, and of their children.
  void drop(std::span<const uint32_t> targets);

  uint64_t dropped_ticks() const { return dropped_ticks_; }
  uint64_t dropped_children() const { return dropped_children_; }
  bool is_half_full() const;

  // Calls `callback` once, as soon as there has been an `announce` since the last `take`, or
  // another callback takes its place.
  void when_ready(std::function<void()> callback);
  void announce();

  // Swaps buffers with `delivery`, so that no row is copied under the lock.
  void take(Delivery& delivery);

 private:
  void publish_children(RowHeader parent, KeyedRows::Table& family, DeliveredTable& table);
  void add_row(DeliveredTable& table, RowHeader header, std::span<const double> values);
  void make_room(DeliveredTable& table);

  Delivery pending_;
  size_t buffer_bytes_;
  int64_t newest_tick_ = 0;
  uint64_t dropped_ticks_ = 0;
  uint64_t dropped_children_ = 0;
  int64_t last_dropped_tick_ = -1;
  // The numbers of the newest child, and of the newest that the consumer has been told of.
  uint32_t last_child_ = 0;
  uint32_t last_child_taken_ = 0;
  bool is_ready_ = false;
  std::function<void()> callback_;
};

}  // namespace isometer
