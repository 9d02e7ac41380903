#pragma once

#include <functional>
#include <vector>

#include "proc/process.h"

namespace isometer {

// Finds the processes that use the address space of another, so that a sum of memory can count it once. A
// child of vfork or posix_spawn uses its parent's until it calls exec, and so does one cloned with CLONE_VM.
//
// A process can leave an address space but never join one. So it is compared once, when it is first seen, and
// again only while it shares. For the same reason, memory must be read after `update` and not before.
class AddressSpaces {
 public:
  struct Sharer {
    pid_t pid;
    // Only processes with the same number can have the same address space.
    uint64_t group = 0;
    // A process that is earlier in the list has the same address space.
    bool is_duplicate = false;
    // It shares with no other any more, and is listed for the last time.
    bool is_alone = false;
  };

  // Gives the process with a pid, or null if that is not one of those whose memory is summed.
  using Find = std::function<Process*(pid_t)>;

  explicit AddressSpaces(Find find) : find_(std::move(find)) {}

  // Call it when a process is first read, which must be after its parent was.
  void add(Process& process, const ProcessStat& stat);

  // Lists the processes that share an address space now, or did at the last call. Parents come first.
  const std::vector<Sharer>& update();

 private:
  // Returns its group, which is `group` unless it was listed already.
  uint64_t list(pid_t pid, uint64_t group);

  Find find_;
  std::vector<Sharer> sharers_;
  uint64_t last_group_ = 0;
  // The last process that was added and had not called exec.
  pid_t last_clone_ = 0;
};

}  // namespace isometer
