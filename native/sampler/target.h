#pragma once

#include <cstdint>

#include "sampler/outbox.h"
#include "sampler/source.h"

namespace isometer {

// The sources of one row, and their latest reading. One thread at a time.
class Target {
 public:
  Target(uint32_t id, Sources sources, size_t columns);

  uint32_t id() const { return id_; }
  bool is_slow_to_open() const { return is_slow_to_open_; }
  bool has_ended() const { return has_ended_; }

  // These may be called during a read.
  void prefetch_lists() const;
  void prefetch_sources() const;
  // This may not.
  void prefetch_for_read() const;

  // Can block.
  void read();

  // Hands over the latest reading, and any reason for an absent value that the consumer has not had yet.
  void publish(double time_seconds, int64_t tick, Outbox& outbox);

  Sources release_sources() { return std::move(sources_); }

 private:
  uint32_t id_;
  bool is_slow_to_open_;
  bool has_ended_ = false;
  Sources sources_;
  Sample sample_;
  TargetStatus published_;
};

}  // namespace isometer
