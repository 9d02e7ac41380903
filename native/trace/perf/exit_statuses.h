#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "os/unique_fd.h"
#include "proc/process_feed.h"

namespace isometer {

// perf's records have no exit status. From Linux 6.15, a pidfd that was opened in time keeps it. Any thread
// may call this, and no call blocks.
class ExitStatuses {
 public:
  ExitStatuses();

  // A process is named by its pid and by the time at which we first knew of it.
  using Key = std::pair<pid_t, int64_t>;

  void watch(Key process);

  // Says that this pid's main thread has exited, so that its descriptor need not be kept for long.
  void expect_end(pid_t pid);

  // The wait status, or kUnknown. It forgets the process.
  int64_t take(Key process, int64_t exit_ns);

  void forget_unless(const std::function<bool(Key)>& is_wanted);

  // Closes every descriptor, and opens no more.
  void close();

 private:
  struct Entry {
    UniqueFd pidfd;
    int64_t opened_ns = 0;
    int64_t status = kUnknown;
  };

  void ask(Entry& entry);

  std::mutex mutex_;
  size_t most_descriptors_;
  size_t descriptors_ = 0;
  std::map<Key, Entry> entries_;
  std::vector<Key> ending_;
};

}  // namespace isometer
