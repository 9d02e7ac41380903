#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace isometer {

// Runs jobs one after another on the worker pool, so however many wait behind one that hangs, they hold one
// thread. When the process exits, the jobs that are left get a fifth of a second to finish.
class Strand : public std::enable_shared_from_this<Strand> {
 public:
  // `job` must not throw.
  void post(std::function<void()> job);

 private:
  void drain();

  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  bool draining_ = false;
};

}  // namespace isometer
