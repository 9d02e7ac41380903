#include "threads/worker_pool.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace isometer {
namespace {

constexpr int kEagerWorkers = 2;
constexpr auto kStuckAfter = std::chrono::milliseconds(5);
constexpr auto kIdleLifetime = std::chrono::seconds(2);

class WorkerPool {
 public:
  void submit(std::function<void()> job) {
    std::unique_lock lock(mutex_);
    if (jobs_.size() >= idle_workers_) {
      if (workers_ < kEagerWorkers) {
        add_worker();
      } else if (!supervised_) {
        start_thread("isometer-pool", [this] { supervise(); });
        supervised_ = true;
      }
    }
    jobs_.push_back(std::move(job));
    lock.unlock();
    job_added_.notify_one();
  }

 private:
  void add_worker() {
    start_thread("isometer-work", [this] { work(); });
    workers_++;
    idle_workers_++;
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (job_added_.wait_for(lock, kIdleLifetime, [this] { return !jobs_.empty(); })) {
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      jobs_taken_++;
      idle_workers_--;
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
      idle_workers_++;
      // Surplus workers leave at once: taking turns, none would ever be idle long enough to retire.
      if (jobs_.empty() && idle_workers_ > kEagerWorkers) break;
    }
    idle_workers_--;
    workers_--;
  }

  void supervise() {
    std::unique_lock lock(mutex_);
    while (!jobs_.empty()) {
      size_t taken_before = jobs_taken_;
      lock.unlock();
      std::this_thread::sleep_for(kStuckAfter);
      lock.lock();
      if (jobs_.empty() || jobs_taken_ != taken_before || idle_workers_ > 0) continue;
      try {
        add_worker();
      } catch (const std::system_error&) {
        // Out of threads for now; the next pass tries again.
      }
    }
    supervised_ = false;
  }

  std::mutex mutex_;
  std::condition_variable job_added_;
  std::deque<std::function<void()>> jobs_;
  size_t jobs_taken_ = 0;
  size_t idle_workers_ = 0;
  int workers_ = 0;
  bool supervised_ = false;
};

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_;
};

}  // namespace

void start_thread(const char* name, std::function<void()> body) {
  BlockedSignals inherited_by_the_thread;
  std::thread([name, run = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    run();
  }).detach();
}

void submit_job(std::function<void()> job) {
  // Never destroyed: its threads may still run while the process exits.
  static auto* pool = new WorkerPool;
  pool->submit(std::move(job));
}

}  // namespace isometer
