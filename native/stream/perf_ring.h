#pragma once

#include <linux/perf_event.h>

#include <memory>
#include <optional>
#include <vector>

#include "os/unique_fd.h"
#include "stream/kernel_ring.h"

namespace isometer {

// PERF_FORMAT_LOST, which Linux 6.0 added and older headers lack.
constexpr uint64_t kPerfFormatLost = 1 << 4;

// The ring of a perf event, as "MMAP layout" in perf_event_open(2) describes it, and the events that write to
// it. Its own methods are for the thread that calls the stream.
class PerfRing final : public KernelRing {
 public:
  // Gives a record's time on the kernel's monotonic clock, or nothing to leave it out of the stream. It may
  // shorten the record.
  using Select = std::function<std::optional<int64_t>(Bytes& record)>;

  struct Layout {
    // A power of two.
    size_t pages = 1;
    size_t largest_record_bytes = 0;
    // Its event and its writers have kPerfFormatLost in their `read_format`, and not PERF_FORMAT_GROUP.
    bool events_count_losses = false;
  };

  // Takes `event` if it succeeds. Otherwise it returns null and sets errno, which is EPERM at the limit on
  // locked memory.
  static std::shared_ptr<PerfRing> map(UniqueFd& event, const Layout& layout, Select select);
  ~PerfRing() override;

  // Sends this event's records here. It must be on the same CPU and clock, or for the same task if it has no
  // CPU. Returns 0 or an errno.
  int add_writer(UniqueFd event);
  size_t writer_count() const { return writers_.size(); }
  void close_last_writer();

  // Closes each writer whose task has exited, with all the tasks that inherited it.
  void close_ended_writers();

  // Whether that is so of the event that was mapped.
  bool has_ended() const;

  int descriptor() const override { return event_.get(); }
  void drain(const Sink& sink) override;
  uint64_t count_lost() override;

 private:
  PerfRing(UniqueFd event, void* mapping, const Layout& layout, Select select);

  Bytes bytes_at(uint64_t position, size_t length);
  uint64_t read_losses(const UniqueFd& writer) const;

  const UniqueFd event_;
  perf_event_mmap_page* const control_;
  const std::span<const std::byte> data_;
  const Layout layout_;
  const Select select_;
  std::vector<UniqueFd> writers_;
  // A copy of the record that wraps round the end of the ring.
  std::vector<std::byte> joined_;

  // The kernel reports losses in a record, but only once it has another to write after them.
  uint64_t reported_lost_ = 0;
  bool may_have_unreported_losses_ = false;
  bool was_full_since_count_ = false;
  uint64_t lost_by_closed_writers_ = 0;
  uint64_t lost_ = 0;
};

}  // namespace isometer
