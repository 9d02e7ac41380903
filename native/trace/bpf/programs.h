#pragma once

#include <vector>

#include "os/unique_fd.h"
#include "proc/process_feed.h"
#include "trace/bpf/abi.h"
#include "trace/bpf/loader.h"
#include "trace/bpf/mapping.h"

namespace isometer::bpf {

struct Capacity {
  // Those that are followed at once, with zombies and those that wait to be freed.
  uint32_t processes = 65536;
  // A power of two. 0 chooses it by the number of CPUs.
  uint32_t ring_bytes = 0;
};

// The programs of programs/ and their maps, in the kernel. Nothing is pinned, so they go with their
// descriptors.
class Programs {
 public:
  // Loads and attaches them. Throws a SystemError.
  Programs(const ProcessFeedOptions& options, Capacity capacity);

  Shared& shared() const { return *shared_.as<Shared>(); }
  int ring() const { return maps_[kRingMap].get(); }
  uint32_t ring_bytes() const { return ring_bytes_; }

  // Returns 0 or an errno.
  int follow(pid_t pid, Identity& identity);

  // Reads the first of `shared().slots`, and returns how many it got through. The first call loads its
  // program.
  size_t read(size_t slot_count);

  // Removes a process from the map, if it is there.
  void forget(const Key& key);

  std::vector<Identity> list_followed() const;

  // How many events have found no room in the ring or a map. Another thread may call it.
  uint64_t count_dropped() const;

  // How many events the kernel has run no program for. It takes a system call for each program.
  uint64_t count_skipped() const;

 private:
  struct Hook {
    UniqueFd program;
    UniqueFd link;
  };

  uint32_t ring_bytes_;
  Maps maps_;
  Mapping shared_;
  Loader loader_;
  UniqueFd follow_;
  UniqueFd read_;
  bool has_tried_read_ = false;
  std::vector<Hook> hooks_;
};

}  // namespace isometer::bpf
