#pragma once

#include <limits>
#include <memory>

#include "stream/kernel_ring.h"

namespace isometer {

struct StreamRecord {
  // On our own monotonic clock.
  int64_t time_ns = 0;
  // Aligned to 8 bytes, and valid only during the call.
  Bytes bytes = {};
  // It came from the observer, and not from a ring.
  bool is_note = false;
  // What its ring was added with.
  uint16_t tag = 0;
};

// Looks at records as soon as they are drained, to read what will have gone by the time they are taken. The
// stream's thread keeps it alive, and may outlive the stream.
class StreamObserver {
 public:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  // Adds a record to the stream, with the time of this call.
  using PostNote = std::function<void(Bytes note)>;

  virtual ~StreamObserver() = default;

  // Called on whichever thread drains, in the order of each ring. It must not block or call the stream.
  virtual void notice(const StreamRecord& record) = 0;

  // Called on the stream's thread after records were noticed. It may block, and `notice` may be called
  // meanwhile. Returns the time at which to call it again even if no record comes.
  virtual int64_t work(const PostNote& post) = 0;
};

struct StreamOptions {
  // Records that have not been taken may use this much memory. Further ones are counted as lost.
  size_t most_queued_bytes = 32 << 20;
  // Over time, the thread wakes no more often than this, apart from bursts of `wakes_in_burst`.
  int64_t wake_interval_ns = 0;
  int64_t wakes_in_burst = 0;
  std::shared_ptr<StreamObserver> observer = nullptr;
};

// A thread that drains kernel rings into one queue, from which their records are taken in order of time.
// One thread at a time may call it.
class Stream {
 public:
  // Throws a std::system_error or a SystemError if it cannot have a thread or its descriptors.
  explicit Stream(StreamOptions options = {});
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Lets go of every ring before it returns, even if the observer is stuck.
  ~Stream();

  // Each of its records will carry `tag`. Throws a SystemError.
  void add(std::shared_ptr<KernelRing> ring, uint16_t tag = 0);

  // What the ring held and what it lost stay in the stream.
  void remove(const KernelRing& ring);

  // Drains the rings, and gives in order of time every record from before this call that has not been given.
  // One that the kernel was still writing comes next time. It never waits for the observer. Returns how many
  // records the kernel and the queue have lost since the stream began.
  uint64_t take(const std::function<void(const StreamRecord&)>& visit);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace isometer
