#include "spawn/child_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "threads/worker_pool.h"

namespace isometer {
namespace {

constexpr auto kReapInterval = std::chrono::milliseconds(250);

class BackgroundReaper {
 public:
  void add(pid_t pid) {
    std::lock_guard lock(mutex_);
    if (pids_.empty()) start_thread("isometer-reap", [this] { run(); });
    pids_.push_back(pid);
  }

 private:
  void run() {
    for (;;) {
      std::this_thread::sleep_for(kReapInterval);
      std::lock_guard lock(mutex_);
      std::erase_if(pids_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
      if (pids_.empty()) return;
    }
  }

  std::mutex mutex_;
  std::vector<pid_t> pids_;
};

}  // namespace

ChildProcess::~ChildProcess() {
  // Never destroyed: its thread may still run while the process exits.
  static auto* reaper = new BackgroundReaper;
  try {
    if (pid_ > 0) reaper->add(pid_);
  } catch (const std::system_error&) {
    // With no thread to be had, a zombie is better than an abort.
  }
}

void ChildProcess::wait() {
  if (pid_t pid = std::exchange(pid_, 0); pid > 0) TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}

}  // namespace isometer
