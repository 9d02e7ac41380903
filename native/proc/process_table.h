#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "proc/address_spaces.h"
#include "proc/process.h"

namespace isometer {

// A reading of one process, without its descendants.
struct ProcessRecord {
  pid_t pid = 0;
  // The errno for which it could not be read, or 0.
  int error = 0;
  // On the monotonic clock.
  int64_t read_ns = 0;
  ProcessSample sample;
  int64_t rss_pages = 0;
  // An older process has the same address space, so a sum should leave this one's memory out.
  bool shares_memory = false;
};

// Reads a process once, without its I/O, and keeps no file open.
ProcessRecord read_process(pid_t pid);

// Reads every process that /proc shows, and keeps their files open between readings. One thread at a time.
class ProcessTable {
 public:
  // Fills `records`, oldest process first, and leaves out those that cannot be read. Returns 0 or an errno.
  int read(std::vector<ProcessRecord>& records);

 private:
  struct Entry {
    explicit Entry(pid_t pid) : process(pid) { record.pid = pid; }

    Process process;
    ProcessRecord record;
    int64_t refresh_due_ns = 0;
    bool is_new = true;
    bool rss_is_stale = true;
  };

  bool has_lost_parent(const ProcessStat& stat) const;
  bool refresh(Entry& entry);

  // A parent is read before its children, so none is seen both alive and as reaped.
  std::list<Entry> entries_;
  std::unordered_map<pid_t, Entry*> by_pid_;
  AddressSpaces address_spaces_{[this](pid_t pid) {
    auto found = by_pid_.find(pid);
    return found == by_pid_.end() ? nullptr : &found->second->process;
  }};
};

}  // namespace isometer
