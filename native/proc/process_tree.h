#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "os/clock.h"
#include "proc/address_spaces.h"
#include "proc/child_finder.h"
#include "proc/ledger.h"
#include "proc/process.h"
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
  // While a process's CPU clock stands still, its files are read only this often.
  int64_t idle_refresh_ns = 5 * kNanosPerSecond;
  bool scans_host = !kernel_lists_children();
};

// Follows a process and all its descendants, wherever they are reparented to. It allocates only when a
// process joins. One thread at a time.
class ProcessTree {
 public:
  // Opens one file and reads none, so it cannot block.
  ProcessTree(pid_t root, ProcessTreeOptions options);

  // Fills the row, and adds a child for each thread if those are wanted. Returns 0, or the errno for which
  // the root cannot be read: ESRCH if it has gone.
  int read(Row& row, KeyedRows& children);

  // Appends every thread that is alive now. Returns 0 or an errno.
  int list_threads(std::vector<pid_t>& threads);

  // These two describe the last reading. A tree has exited when only zombies are left.
  std::string_view root_name() const { return members_.front().sample.stat.name.data(); }
  bool has_exited() const { return has_exited_; }

 private:
  struct Member {
    explicit Member(pid_t pid) : process(pid) {}

    Process process;
    ProcessSample sample;
    int64_t refresh_due_ns = 0;
    // As last read. A zombie has none, and a process gives its memory up a moment before it becomes one.
    std::optional<int64_t> rss_pages;
    bool rss_is_stale = true;
    // An earlier member has the same address space, and its memory is counted there.
    bool shares_memory = false;
    // Its files have been read since its threads last were.
    bool was_refreshed = false;
    bool may_have_new_children = false;
    bool has_had_children = false;
    // Its parent is outside the tree, so no member will be credited with it when it is reaped.
    bool has_foreign_parent = false;
  };

  // What is known of the reading in progress.
  struct Pass {
    int64_t now_ns = 0;
    // The last reading is old enough that a process whose CPU clock has not moved has not run.
    bool trusts_clocks = false;
    bool saw_exit = false;
    bool saw_reaping_in_progress = false;
    Reason failure;
    Reason threads_failure;
  };

  Member* find(pid_t pid);
  bool is_launcher(const Member& member) const;
  IoScope io_scope(const Member& member) const;
  bool is_unchanged(const Member& member, int64_t clock_ns);
  int refresh(Member& member);
  void expect_children(Member* member);
  bool expect_recent_births();
  void refresh_descendants();
  void adopt(pid_t pid);
  void adopt_newcomers();
  void balance_ledger();
  void refresh_threads(Member& member);
  void fill(Row& row);
  void fill_from_threads(Row& row, KeyedRows& children);
  void find_shared_memory();
  int refresh_rss(Member& member);
  void fill_pss(Row& row);

  ProcessTreeOptions options_;
  // Ancestors come before their descendants. A child is thus seen alive only after its parent was read, and
  // is never counted both for itself and as reaped.
  std::list<Member> members_;
  std::unordered_map<pid_t, Member*> by_pid_;
  ChildFinder finder_;
  AddressSpaces address_spaces_;
  // The members that may have new children.
  std::vector<pid_t> expecting_;
  std::vector<pid_t> candidates_;
  Ledger ledger_;
  CpuSplit cpu_split_;
  ThreadTally thread_tally_;
  Pass pass_;
  bool has_exited_ = false;
  int root_error_ = 0;
};

}  // namespace isometer
