#pragma once

#include <unordered_map>
#include <vector>

#include "proc/registry.h"
#include "reading/cpu_split.h"
#include "reading/metrics.h"

namespace isometer {

struct ProcessTreeOptions {
  MetricSet metrics;
  // The root is a subreaper that is not part of the workload: only what it has reaped counts.
  bool root_is_launcher = false;
  // If false, only the root is read. The CPU time and faults of the children that it has reaped are then left
  // out, but not their I/O, which the kernel does not keep apart.
  bool follows_children = true;
  // BPF is tried once the tree has this many processes.
  size_t bpf_from_processes = SIZE_MAX;
  bool scans_host = !kernel_lists_children();
};

// The totals of a process and all its descendants, wherever they are reparented to. It is a view of a
// registry, and allocates only when a process joins. One thread at a time.
class ProcessTree {
 public:
  // Opens one file and reads none, so it cannot block.
  ProcessTree(pid_t root, ProcessTreeOptions options);
  ~ProcessTree();

  // Fills the row, and adds a child for each thread if those are wanted. Returns 0, or the errno for which
  // the root cannot be read: ESRCH if it has gone.
  int read(Row& row, KeyedRows& children);

  // Appends every thread that is alive now. Returns 0 or an errno.
  int list_threads(std::vector<pid_t>& threads);

  // These describe the last reading. A tree has exited when only zombies are left.
  std::string_view root_name() const { return root_name_.data(); }
  bool has_exited() const { return has_exited_; }
  bool uses_bpf() const { return registry_.feed() != nullptr; }

 private:
  // What one member adds to the tree, or all of them together.
  struct Share {
    Counts used{};
    int64_t processes = 0;
    int64_t threads = 0;
    int64_t rss_pages = 0;
    // How many members have memory, and how many have memory or I/O that cannot be read.
    int64_t with_rss = 0;
    int64_t rss_failures = 0;
    int64_t io_failures = 0;

    void add(const Share& other, int sign);
  };

  Share share_of(const Member& member);
  void try_bpf();
  void fill(Row& row);
  void fill_from_threads(Row& row, KeyedRows& children);
  void fill_pss(Row& row);

  ProcessTreeOptions options_;
  ProcessRegistry registry_;
  std::unordered_map<const Member*, Share> shares_;
  Share total_;
  // The errnos of the latest such failures.
  int rss_error_ = 0;
  int io_error_ = 0;
  CpuSplit cpu_split_;
  std::array<char, 16> root_name_{};
  bool has_exited_ = false;
  bool is_reaped_ = false;
};

}  // namespace isometer
