#include "stream/stream.h"

#include <doctest/doctest.h>
#include <sys/eventfd.h>

#include <csignal>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "os/clock.h"
#include "os/unique_fd.h"

namespace isometer {
namespace {

using Texts = std::vector<std::string>;

std::string text_of(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

class FakeRing final : public KernelRing {
 public:
  void write(int64_t time_ns, std::string text) {
    std::lock_guard lock(mutex_);
    records_.emplace_back(time_ns, std::move(text));
    eventfd_write(ready_.get(), 1);
  }

  int descriptor() const override { return ready_.get(); }
  uint64_t count_lost() override { return lost; }
  void drain(const Sink& sink) override {
    std::lock_guard lock(mutex_);
    for (const auto& [time_ns, text] : std::exchange(records_, {}))
      sink(time_ns, std::as_bytes(std::span(text)));
  }

  uint64_t lost = 0;

 private:
  UniqueFd ready_{eventfd(0, EFD_CLOEXEC)};
  std::mutex mutex_;
  std::vector<std::pair<int64_t, std::string>> records_;
};

std::shared_ptr<FakeRing> add_ring(Stream& stream, uint16_t tag = 0) {
  auto ring = std::make_shared<FakeRing>();
  stream.add(ring, tag);
  return ring;
}

Texts take(Stream& stream, uint64_t expected_lost = 0) {
  Texts texts;
  CHECK(stream.take([&](const StreamRecord& record) { texts.push_back(text_of(record.bytes)); }) ==
        expected_lost);
  return texts;
}

// Once it has noticed a record, it posts a note, and then blocks until it is released.
struct BlockingObserver final : StreamObserver {
  void notice(const StreamRecord&) override { has_noticed = true; }
  int64_t work(const PostNote& post) override {
    if (!has_noticed || std::exchange(has_worked, true)) return kNever;
    post(std::as_bytes(std::span(std::string_view("note"))));
    blocked.set_value();
    released.get_future().wait();
    post(std::as_bytes(std::span(std::string_view("late"))));
    return kNever;
  }

  std::atomic<bool> has_noticed = false;
  bool has_worked = false;
  std::promise<void> blocked, released;
};

TEST_CASE("a stream orders its rings' records by time, and keeps those that are later than the call") {
  Stream stream;
  auto first = add_ring(stream), second = add_ring(stream);
  first->write(30, "third");
  first->write(30, "fourth, at the same time");
  first->write(now_ns() + 1000 * 86400 * kNanosPerSecond, "in the future");
  second->write(20, std::string(70000, 'x'));
  second->write(10, "");
  CHECK(take(stream) == Texts{"", std::string(70000, 'x'), "third", "fourth, at the same time"});
  CHECK(take(stream).empty());
}

TEST_CASE("a stream's records are aligned, and carry their ring's tag") {
  Stream stream;
  add_ring(stream, 7)->write(1, "odd");
  add_ring(stream, 9)->write(2, "next");
  std::vector<int> tags;
  stream.take([&](const StreamRecord& record) {
    CHECK(reinterpret_cast<uintptr_t>(record.bytes.data()) % 8 == 0);
    tags.push_back(record.tag);
  });
  CHECK(tags == std::vector{7, 9});
}

TEST_CASE("a stream counts what its queue and its rings lost, even rings that it no longer has") {
  Stream stream({.most_queued_bytes = 3500});
  auto ring = add_ring(stream);
  for (int index = 0; index < 10; index++) ring->write(index, std::string(1000, 'x'));
  ring->lost = 100;
  CHECK(take(stream, 107).size() == 3);
  ring->write(1, "last");
  stream.remove(*ring);
  CHECK(ring.use_count() == 1);
  CHECK(take(stream, 107) == Texts{"last"});
}

TEST_CASE("an observer that is stuck holds up neither taking records nor destroying the stream") {
  auto observer = std::make_shared<BlockingObserver>();
  std::shared_ptr<FakeRing> ring;
  {
    Stream stream({.observer = observer});
    ring = add_ring(stream);
    ring->write(1, "seen");
    observer->blocked.get_future().wait();
    ring->write(2, "meanwhile");
    CHECK(take(stream) == Texts{"seen", "meanwhile", "note"});
  }
  CHECK(ring.use_count() == 1);
  observer->released.set_value();
  while (observer.use_count() > 1) std::this_thread::yield();
}

TEST_CASE("an observer is called again at the time that it asks for, on a thread with no signals") {
  struct Sleeper final : StreamObserver {
    void notice(const StreamRecord&) override {}
    int64_t work(const PostNote&) override {
      if (!due_ns) return due_ns = now_ns() + kNanosPerMilli;
      sigset_t blocked;
      pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
      if (due_ns != kNever) outcome.set_value(now_ns() >= due_ns && sigismember(&blocked, SIGINT));
      return due_ns = kNever;
    }

    int64_t due_ns = 0;
    std::promise<bool> outcome;
  };
  auto observer = std::make_shared<Sleeper>();
  std::future<bool> outcome = observer->outcome.get_future();
  Stream stream({.observer = observer});
  CHECK(outcome.get());
}

}  // namespace
}  // namespace isometer
