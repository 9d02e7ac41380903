#include "stream/perf_ring.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

namespace isometer {
namespace {

// A PERF_RECORD_LOST with every field of `sample_id`. After a loss, a record needs room for one too.
constexpr size_t kLargestLostRecordBytes = 72;

size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

struct LostRecord {
  perf_event_header header;
  uint64_t id;
  uint64_t count;
};

}  // namespace

std::shared_ptr<PerfRing> PerfRing::map(UniqueFd& event, const Layout& layout, Select select) {
  // Writable, so that the kernel drops new records instead of overwriting those that we have not read.
  void* mapping =
      mmap(nullptr, (1 + layout.pages) * page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  return std::shared_ptr<PerfRing>(new PerfRing(std::move(event), mapping, layout, std::move(select)));
}

PerfRing::PerfRing(UniqueFd event, void* mapping, const Layout& layout, Select select)
    : event_(std::move(event)),
      control_(static_cast<perf_event_mmap_page*>(mapping)),
      data_(static_cast<const std::byte*>(mapping) + page_bytes(), layout.pages * page_bytes()),
      layout_(layout),
      select_(std::move(select)) {
  joined_.reserve(layout.largest_record_bytes);
}

PerfRing::~PerfRing() { munmap(control_, page_bytes() + data_.size()); }

int PerfRing::add_writer(UniqueFd event) {
  if (ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, event_.get()) < 0) return errno;
  writers_.push_back(std::move(event));
  return 0;
}

void PerfRing::close_last_writer() {
  lost_by_closed_writers_ += read_losses(writers_.back());
  writers_.pop_back();
}

void PerfRing::close_ended_writers() {
  std::vector<pollfd> states;
  for (const UniqueFd& writer : writers_) states.push_back({writer.get(), 0, 0});
  if (poll(states.data(), states.size(), 0) <= 0) return;
  for (size_t index = states.size(); index-- > 0;) {
    if (!(states[index].revents & POLLHUP)) continue;
    std::swap(writers_[index], writers_.back());
    close_last_writer();
  }
}

bool PerfRing::has_ended() const {
  pollfd state{event_.get(), 0, 0};
  return poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

Bytes PerfRing::bytes_at(uint64_t position, size_t length) {
  Bytes to_end = data_.subspan(position & (data_.size() - 1));
  if (length <= to_end.size()) return to_end.first(length);
  joined_.assign(to_end.data(), to_end.data() + to_end.size());
  joined_.insert(joined_.end(), data_.data(), data_.data() + length - to_end.size());
  return joined_;
}

void PerfRing::drain(const Sink& sink) {
  std::atomic_ref shared_head(control_->data_head), shared_tail(control_->data_tail);
  const uint64_t head = shared_head.load(std::memory_order_acquire), start = shared_tail.load();
  if (head == start) return;
  for (uint64_t tail = start; tail != head;) {
    perf_event_header header;
    std::memcpy(&header, bytes_at(tail, sizeof header).data(), sizeof header);
    if (header.size < sizeof header || header.size > std::min<uint64_t>(head - tail, data_.size())) {
      // Nothing says where the next record starts.
      reported_lost_++;
      break;
    }
    Bytes record = bytes_at(tail, header.size);
    tail += header.size;
    if (header.type == PERF_RECORD_LOST && record.size() >= sizeof(LostRecord)) {
      LostRecord lost;
      std::memcpy(&lost, record.data(), sizeof lost);
      reported_lost_ += lost.count;
    } else if (std::optional<int64_t> time_ns = select_(record)) {
      sink(*time_ns, record);
    }
  }
  shared_tail.store(head);
  // The ring may have filled while we read it, so this looks at the head again.
  may_have_unreported_losses_ =
      shared_head.load() - start + layout_.largest_record_bytes + kLargestLostRecordBytes >= data_.size();
  was_full_since_count_ |= may_have_unreported_losses_;
}

uint64_t PerfRing::read_losses(const UniqueFd& writer) const {
  if (!layout_.events_count_losses) return 0;
  uint64_t values[5];
  ssize_t length = read(writer.get(), values, sizeof values);
  return length >= 16 ? values[length / sizeof(uint64_t) - 1] : 0;
}

uint64_t PerfRing::count_lost() {
  // Before Linux 6.0, all that is known of a full ring is that it has probably lost something.
  uint64_t guess = may_have_unreported_losses_ && !layout_.events_count_losses;
  lost_ = std::max(lost_, reported_lost_ + guess);
  // Reading an inherited event interrupts every CPU that runs one of its tasks, so it needs a reason.
  if (!std::exchange(was_full_since_count_, false)) return lost_;
  uint64_t counted = lost_by_closed_writers_ + read_losses(event_);
  for (const UniqueFd& writer : writers_) counted += read_losses(writer);
  return lost_ = std::max(lost_, counted);
}

}  // namespace isometer
