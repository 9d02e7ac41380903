#include "output/strand.h"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "threads/worker_pool.h"

namespace isometer {
namespace {

constexpr auto kPatienceAtExit = std::chrono::milliseconds(200);

std::atomic<int> busy_strands;

void await_strands() {
  auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  while (busy_strands > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace

void Strand::post(std::function<void()> job) {
  [[maybe_unused]] static int registered = std::atexit(await_strands);
  std::lock_guard lock(mutex_);
  if (!draining_) {
    submit_job([self = shared_from_this()] { self->drain(); });
    draining_ = true;
    busy_strands++;
  }
  jobs_.push_back(std::move(job));
}

void Strand::drain() {
  std::unique_lock lock(mutex_);
  while (!jobs_.empty()) {
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
  draining_ = false;
  busy_strands--;
}

}  // namespace isometer
