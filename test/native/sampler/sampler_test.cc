#include "sampler/sampler.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "os/clock.h"
#include "source/posted_source.h"

using namespace isometer;
using namespace std::chrono_literals;

namespace {

std::atomic<int> live_sources{0};
std::atomic<int> overlapping_reads{0};

// Counts its reads. It pauses in every few, which moves it between the threads.
class CountingSource : public Source {
 public:
  explicit CountingSource(uint32_t id) : id_(id) { live_sources++; }
  ~CountingSource() override { live_sources--; }

  bool is_slow_to_open() const override { return id_ % 3 == 0; }

  Life read(Sample& sample) override {
    if (is_reading_.exchange(true, std::memory_order_relaxed)) overlapping_reads++;
    if (id_ % 4 == 0 && reads_ % 7 == 2) std::this_thread::sleep_for(8ms);
    sample.values[0] = ++reads_;
    is_reading_.store(false, std::memory_order_relaxed);
    return id_ % 5 == 0 && reads_ == 6 ? Life::kEnded : Life::kContinues;
  }

 private:
  uint32_t id_;
  int reads_ = 0;
  std::atomic<bool> is_reading_{false};
};

Sources counting(uint32_t id) {
  Sources sources;
  sources.push_back(std::make_unique<CountingSource>(id));
  return sources;
}

// Its reads hang until the test lets go.
class HungSource : public Source {
 public:
  explicit HungSource(std::shared_future<void> released) : released_(std::move(released)) { live_sources++; }
  ~HungSource() override { live_sources--; }

  Life read(Sample& sample) override {
    released_.wait();
    sample.values[0] = 1;
    return Life::kContinues;
  }

 private:
  std::shared_future<void> released_;
};

// At each read one thread is born, and it is listed by that read and the next.
class ThreadSource : public Source {
 public:
  Life read(Sample& sample) override {
    if (is_failing) {
      sample.children.fail(Family::kThread, {Reason::kProcessFile, EMFILE});
      return Life::kContinues;
    }
    for (int thread = std::max(reads_ - 1, 0); thread <= reads_; thread++) {
      Row row;
      row[kUserSeconds] = thread;
      sample.children.add(Family::kThread, thread, "thread " + std::to_string(thread), row);
    }
    reads_++;
    return Life::kContinues;
  }

  bool is_failing = false;

 private:
  int reads_ = 0;
};

// One target with such threads, published by hand.
struct Threads {
  explicit Threads(size_t rows) : outbox(layout, rows * Ring::row_bytes(1)) {}

  void tick(int count) {
    for (int done = 0; done < count; done++) {
      target.read();
      outbox.publish({0, ticks++, 7}, target);
    }
  }
  DeliveredTable& take() {
    outbox.take(delivery);
    return delivery.families[0];
  }

  RowLayout layout{0, {{Family::kThread, {kUserSeconds}}}};
  ThreadSource* source = new ThreadSource;
  Target target{[&] {
                  Sources sources;
                  sources.emplace_back(source);
                  return sources;
                }(),
                layout};
  Outbox outbox;
  Delivery delivery{layout};
  int64_t ticks = 0;
};

std::shared_ptr<Sampler> fast_sampler(size_t columns) {
  return std::make_shared<Sampler>(SamplerOptions{.layout = {columns},
                                                  .buffer_bytes = 1024,
                                                  .epoch_ns = now_ns(),
                                                  .interval_ns = kNanosPerMilli,
                                                  .deadline_ns = 6 * kNanosPerMilli,
                                                  .patience_ns = 2 * kNanosPerMilli});
}

template <typename Condition>
bool eventually(Condition condition) {
  for (int attempt = 0; attempt < 5000 && !condition(); attempt++) std::this_thread::sleep_for(2ms);
  return condition();
}

}  // namespace

TEST_CASE("a full ring drops its oldest tick whole, and keeps its order as it grows") {
  Ring ring(1);
  ring.reserve(4);
  auto push = [&](int64_t tick, double value) { ring.push({0, tick, 0}, {&value, 1}); };
  for (int row = 0; row < 4; row++) push(row / 2, row);
  CHECK(ring.drop_oldest_tick() == 0);
  for (int row = 4; row < 6; row++) push(row / 2, row);
  ring.reserve(8);
  REQUIRE(ring.size() == 4);
  for (size_t row = 0; row < 4; row++) CHECK(ring.values(row)[0] == row + 2);
}

TEST_CASE("children that come and go between two deliveries are all in the second") {
  Threads threads(1000);
  threads.tick(100);
  DeliveredTable& table = threads.take();
  CHECK(table.rows.size() == 199);
  CHECK(table.statuses.size() == 100);
  CHECK(table.ended.size() == 98);
  for (size_t row = 0; row < table.rows.size(); row++) {
    const DeliveredTable::Status& child = table.statuses.at(table.rows.header(row).target);
    CHECK(child.parent == 7);
    CHECK(child.status.notes.name == "thread " + std::to_string(int(table.rows.values(row)[0])));
  }
  CHECK(threads.delivery.own.rows.size() == 0);
}

TEST_CASE("children that nobody comes for are forgotten with their rows, unless they were announced") {
  Threads threads(20);
  threads.tick(2);
  REQUIRE(threads.take().statuses.size() == 2);
  threads.tick(10'000);
  DeliveredTable& table = threads.take();
  CHECK(table.statuses.size() < 20);
  CHECK(threads.outbox.dropped_children() + table.statuses.size() == 10'000);
  for (size_t row = 0; row < table.rows.size(); row++)
    CHECK(table.statuses.contains(table.rows.header(row).target));
  CHECK(std::ranges::count(table.ended, 1) == 1);
  CHECK(std::ranges::count(table.ended, 2) == 1);
}

TEST_CASE("a child whose rows are out of order with others is not forgotten before they are") {
  Threads threads(16);
  // The second reading is taken aside, while the thread that keeps time is still in an earlier tick.
  for (int64_t tick : {3, 100, 1}) {
    threads.ticks = tick;
    threads.tick(1);
  }
  for (threads.ticks = 101; threads.outbox.dropped_ticks() == 0;) threads.tick(1);
  DeliveredTable& table = threads.take();
  for (size_t row = 0; row < table.rows.size(); row++)
    CHECK(table.statuses.contains(table.rows.header(row).target));
}

TEST_CASE("children that cannot be listed have no row and do not end, and their parent says why") {
  Threads threads(1000);
  threads.tick(1);
  threads.take();
  threads.source->is_failing = true;
  threads.tick(3);
  DeliveredTable& table = threads.take();
  CHECK(table.rows.size() + table.ended.size() == 0);
  CHECK(threads.delivery.own.statuses.at(7).status.absences.at(0).error == EMFILE);
  threads.source->is_failing = false;
  threads.tick(1);
  CHECK(threads.take().rows.header(0).target == 1);
}

TEST_CASE("where two sources fill a column the larger stands, and does not fall when the first fails") {
  Sample sample(RowLayout{1});
  MetricColumns first{{kWriteBytes, 0}}, second{{kWriteBytes, 0}};
  auto read = [&](double from_first, double from_second) {
    sample.values[0] = kAbsent;
    Row row;
    row[kWriteBytes] = from_first;
    sample.fill(row, first);
    row[kWriteBytes] = from_second;
    sample.fill(row, second);
    return sample.values[0];
  };
  CHECK(read(50, 0) == 50);
  CHECK(read(60, kAbsent) == 60);
  CHECK(read(kAbsent, 10) == 60);
  CHECK(read(70, 80) == 80);
  CHECK(std::isnan(read(kAbsent, kAbsent)));
}

TEST_CASE("targets that come, stall and go are read one call at a time, and each ends once") {
  constexpr uint32_t kTargets = 200;
  auto sampler = fast_sampler(1);
  Delivery delivery(RowLayout{1});
  std::multiset<uint32_t> ended;
  std::vector<double> last_values(kTargets);
  auto consume = [&] {
    sampler->when_ready([] {});
    sampler->take(delivery);
    for (size_t row = 0; row < delivery.own.rows.size(); row++) {
      uint32_t id = delivery.own.rows.header(row).target;
      double value = delivery.own.rows.values(row)[0];
      REQUIRE(!ended.contains(id));
      REQUIRE(value > last_values[id]);
      last_values[id] = value;
    }
    ended.insert(delivery.own.ended.begin(), delivery.own.ended.end());
    return ended.size() >= kTargets;
  };

  sampler->start();
  for (uint32_t id = 0; id < kTargets + 20; id++) {
    if (id < kTargets) sampler->add(id, counting(id));
    if (id >= 20) sampler->remove(id - 20);
    std::this_thread::sleep_for(2ms);
    consume();
  }
  CHECK(eventually(consume));
  for (uint32_t id = 0; id < kTargets; id++) CHECK(ended.count(id) == 1);
  CHECK(sampler->stats().discarded > 0);

  for (uint32_t id = kTargets; id < kTargets + 20; id++) sampler->add(id, counting(id));
  sampler->close();
  CHECK(eventually([] { return live_sources == 0; }));
  CHECK(overlapping_reads == 0);
}

TEST_CASE("dropping a target's rows keeps the rest in order, where the ring has wrapped") {
  Ring ring(1);
  ring.reserve(5);
  for (uint32_t row = 0; row < 8; row++) {
    if (ring.size() == ring.capacity()) ring.drop_oldest_tick();
    ring.push({0, row, row % 3}, std::vector{10.0 * row});
  }
  ring.drop_rows_of(std::vector{1U});
  std::vector<double> left;
  for (size_t row = 0; row < ring.size(); row++) left.push_back(ring.values(row)[0]);
  CHECK(left == std::vector<double>{30, 50, 60});
}

TEST_CASE("every method can be called from several threads, through hung reads and a close") {
  constexpr uint32_t kThreads = 3;
  constexpr uint32_t kSteps = 40;
  std::atomic<int> callbacks_owed{0};
  std::atomic<int> torn_rows{0};
  std::atomic<size_t> whole_rows{0};
  for (uint32_t closing_step = 0; closing_step < kSteps; closing_step += 2) {
    auto sampler = fast_sampler(3);
    auto postbox = std::make_shared<Postbox>();
    std::promise<void> release;
    std::shared_future<void> released = release.get_future();

    auto take = [&](Delivery& delivery) {
      sampler->take(delivery);
      for (size_t row = 0; row < delivery.own.rows.size(); row++) {
        auto values = delivery.own.rows.values(row);
        if (values[1] == -values[2]) {
          whole_rows++;
        } else {
          torn_rows++;
        }
      }
    };
    auto drive = [&](uint32_t thread) {
      Delivery delivery(RowLayout{3});
      for (uint32_t step = 0; step < kSteps; step++) {
        uint32_t id = step * kThreads + thread;
        postbox->post({1.0 * id, -1.0 * id}, {}, 3600 * kNanosPerSecond);
        Sources sources = counting(id);
        sources.push_back(make_posted_source(postbox, {1, 2}));
        if (id % 16 == 7) sources.push_back(std::make_unique<HungSource>(released));
        sampler->add(id, std::move(sources));
        sampler->start();
        // Another thread's, which that one may be adding just now.
        sampler->remove(id - 2 * kThreads - 1);
        if (id % 5 == 0) sampler->drop({id - kThreads});
        if (id % 7 == 0) sampler->drop(sampler->ended());
        callbacks_owed++;
        sampler->when_ready([&] { callbacks_owed--; });
        take(delivery);
        sampler->stats();
        if (thread == 0 && step == closing_step) sampler->close();
        if (step <= closing_step) std::this_thread::sleep_for(500us);
      }
    };
    std::vector<std::thread> threads;
    for (uint32_t thread = 0; thread < kThreads; thread++) threads.emplace_back(drive, thread);
    for (std::thread& thread : threads) thread.join();
    // The hung reads outlive the sampler's owner.
    sampler.reset();
    release.set_value();
  }
  CHECK(eventually([] { return live_sources == 0; }));
  CHECK(callbacks_owed == 0);
  CHECK(overlapping_reads == 0);
  CHECK(torn_rows == 0);
  CHECK(whole_rows > 0);
}
