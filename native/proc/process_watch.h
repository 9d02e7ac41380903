#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "proc/process_log.h"

namespace isometer {

struct ProcessWatchOptions {
  RegistryOptions registry;
  // They are tried in order, and polling needs none.
  std::vector<ProcessFeedOptions::Kind> feeds;
  int64_t interval_ns = 0;
  // The first ticks come this often, and each later one after a quarter of the watch's age, up to the
  // interval.
  int64_t first_interval_ns = 0;
  // Ticks are skipped, so that reading takes about a fiftieth of a core at most.
  bool is_thrifty = false;
};

// Keeps a process table, and reads it on ticks on a thread of its own. Own it through a shared_ptr.
class ProcessWatch : public std::enable_shared_from_this<ProcessWatch> {
 public:
  explicit ProcessWatch(ProcessWatchOptions options)
      : options_(std::move(options)), log_(options_.registry) {}

  // These three can block. `open` makes the first reading and starts the ticks, or throws a SystemError. It
  // returns why each feed that was tried could not be used, so the next one is in use.
  std::vector<FeedFailure> open();
  void read();
  // Stops the ticks, makes the last reading, and removes the feed from the kernel.
  void finish();

  // These three never block.
  int64_t peak_rss_bytes() { return log_.peak_rss_bytes(); }
  ProcessLogBatch take() { return log_.take(); }
  void stop();

 private:
  void keep_time();

  const ProcessWatchOptions options_;
  // Held for the whole of a reading.
  std::mutex reading_;
  ProcessLog log_;
  bool is_open_ = false;
  bool is_finished_ = false;

  std::mutex mutex_;
  std::condition_variable stopping_;
  bool is_stopped_ = false;
};

}  // namespace isometer
