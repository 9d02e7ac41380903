#pragma once

#include <algorithm>
#include <vector>

#include "stream/stream.h"

namespace isometer {

// Records of any size, copied into one block of memory.
class RecordQueue {
 public:
  // What a record of this many bytes adds to `size_bytes`.
  static size_t cost_of(size_t length) { return padded(length) + sizeof(Entry); }

  size_t size_bytes() const { return bytes_.size() + entries_.size() * sizeof(Entry); }

  // Returns the copy, which is valid until the next call.
  StreamRecord push(const StreamRecord& record) {
    size_t offset = bytes_.size();
    // From pointers, this is one memmove. GCC's std::ranges::copy of a span goes byte by byte.
    bytes_.insert(bytes_.end(), record.bytes.data(), record.bytes.data() + record.bytes.size());
    bytes_.resize(offset + padded(record.bytes.size()));
    entries_.push_back(
        {record.time_ns, offset, static_cast<uint32_t>(record.bytes.size()), record.is_note, record.tag});
    return record_of(entries_.back());
  }

  // Removes and returns the records up to this time. It copies only the later ones, which are few.
  RecordQueue take_until(int64_t time_ns) {
    RecordQueue earlier;
    std::swap(*this, earlier);
    auto is_later = [&](const Entry& entry) { return entry.time_ns > time_ns; };
    for (const Entry& entry : earlier.entries_) {
      if (is_later(entry)) push(earlier.record_of(entry));
    }
    std::erase_if(earlier.entries_, is_later);
    return earlier;
  }

  // Records with the same time stay in the order in which they were pushed.
  void visit_in_order(const std::function<void(const StreamRecord&)>& visit) {
    std::ranges::stable_sort(entries_, {}, &Entry::time_ns);
    for (const Entry& entry : entries_) visit(record_of(entry));
  }

 private:
  struct Entry {
    int64_t time_ns;
    size_t offset;
    uint32_t length;
    bool is_note;
    uint16_t tag;
  };

  static size_t padded(size_t length) { return (length + 7) & ~size_t{7}; }

  StreamRecord record_of(const Entry& entry) const {
    return {entry.time_ns, Bytes(bytes_).subspan(entry.offset, entry.length), entry.is_note, entry.tag};
  }

  std::vector<std::byte> bytes_;
  std::vector<Entry> entries_;
};

}  // namespace isometer
