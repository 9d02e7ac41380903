#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "proc/process_feed.h"
#include "trace/bpf/programs.h"

namespace isometer::bpf {

// The followed processes, each as it was last read. They are kept here and lent to the kernel a batch at a
// time, so that ten processes cost no more than ten slots.
class Followed {
 public:
  // Adding a process twice changes nothing. It takes the place of an earlier one with its pid.
  void add(const Identity& identity);
  void remove(const Identity& identity);

  int64_t size() const { return slots_.size(); }

  // Whether a later process has its pid.
  bool is_replaced(const Identity& identity) const;

  // As ProcessFeed::take_readings.
  bool read(Programs& programs, ProcessFeed::Listener& listener);

 private:
  // What was last given, of the things that can change while a process sleeps.
  struct Given {
    int64_t cpu_ns = kUnknown;
    int64_t rss_pages = 0;
    int64_t threads = 0;
    pid_t parent = 0;

    bool operator==(const Given&) const = default;
  };

  struct Reaped {
    Key key;
    int64_t time_ns;
  };

  void note_reaped(const Identity& identity);
  void mark_some_sleepers();
  // Reads slots from `first` in one run, and returns how many.
  size_t read_some(Programs& programs, size_t first, size_t count);
  void accept(size_t index, const Reading& reading);

  // These two are parallel.
  std::vector<Slot> slots_;
  std::vector<Given> given_;
  std::unordered_map<pid_t, size_t> index_by_pid_;

  // Those that were seen to have gone before their release came. If it never does, they stay in the kernel's
  // map.
  std::deque<Reaped> reaped_;

  size_t next_sleeper_ = 0;
  int64_t last_read_ns_ = 0;

  // What the present call has found.
  std::vector<ProcessReading> changed_;
  std::vector<size_t> unsettled_;
  std::vector<Identity> gone_;
};

}  // namespace isometer::bpf
