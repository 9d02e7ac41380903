#pragma once

#include <cerrno>
#include <mutex>
#include <utility>

namespace isometer {

// Shares a reader that takes one thread at a time. A second call fails, because the first may never return.
template <typename Reader>
class OneReader {
 public:
  template <typename... Arguments>
  explicit OneReader(Arguments&&... arguments) : reader_(std::forward<Arguments>(arguments)...) {}

  // Returns 0 or an errno.
  template <typename Result>
  int read(Result& result) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    return lock ? reader_.read(result) : EBUSY;
  }

 private:
  std::mutex mutex_;
  Reader reader_;
};

}  // namespace isometer
