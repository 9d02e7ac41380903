#pragma once

#include "source/source.h"

namespace isometer {

struct TargetStatus {
  // Why each column was last absent. After the columns, why each family last could not be listed.
  std::vector<Reason> absences;
  TargetNotes notes;
};

// The sources of one target, and their latest reading. A sampler reads it on ticks, and a probe on demand.
// One thread at a time.
class Target {
 public:
  Target(Sources sources, const RowLayout& layout);

  bool is_slow_to_open() const { return is_slow_to_open_; }
  bool has_ended() const { return has_ended_; }

  // These may be called during a read.
  void prefetch_lists() const;
  void prefetch_sources() const;
  // This may not.
  void prefetch_for_read() const;

  // Can block.
  void read(CgroupRound* round = nullptr);
  Sample& sample() { return sample_; }

  // Its status, if the latest reading has changed that since the last call. Otherwise null.
  const TargetStatus* take_news();

  Sources release_sources() { return std::move(sources_); }

 private:
  bool is_slow_to_open_;
  bool has_ended_ = false;
  Sources sources_;
  Sample sample_;
  TargetStatus status_;
};

}  // namespace isometer
