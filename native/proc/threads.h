#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

#include "proc/proc_files.h"
#include "reading/cpu_split.h"
#include "reading/keyed_rows.h"

namespace isometer {

// The CPU time of all the threads of a process, past and present. Nothing if no process has the pid.
std::optional<int64_t> read_cpu_clock_ns(pid_t pid);

// Appends the ids of a process's threads. Returns 0 or an errno.
int list_threads(pid_t pid, std::vector<pid_t>& threads);

// Whether /proc/PID/task/TID/schedstat exists and holds real figures.
bool kernel_has_schedstat();

struct SchedulerCounts {
  int64_t voluntary_switches = 0;
  int64_t involuntary_switches = 0;
  int64_t wait_ns = 0;
};

// What is wanted of the threads of a tree, and what all its processes add to.
struct ThreadTally {
  bool wants_switches = false;
  bool wants_wait = false;
  bool wants_rows = false;
  // The kernel forgets these counts when a thread exits, so each thread is here as it was last read.
  SchedulerCounts total;
  // Each thread is numbered when it is first seen, because its id can be reused.
  uint64_t last_key = 0;

  bool wants_any() const { return wants_switches || wants_wait || wants_rows; }
};

// Reads the files that the kernel keeps only for each thread of a process. A thread that has gone is no
// error.
class Threads {
 public:
  explicit Threads(pid_t pid) : pid_(pid) {}

  // Reads the threads that have run since the last call. `clock_ns` is the process's CPU clock, which must
  // have been read before `stat`. Returns why a thread could not be read, if one could not.
  Reason refresh(int64_t clock_ns, const ProcessStat& stat, ThreadTally& tally);

  // Adds a row for each living thread, as of the last refresh.
  void add_rows(KeyedRows& rows) const;

  // Appends the process's children. Returns 0 or an errno.
  int read_children(const ProcessStat& stat, std::vector<pid_t>& children);

 private:
  // A thread stays active for this many refreshes after it was seen to run. Its counts can move a moment
  // after its CPU time does, and its creator often names it just after it has started.
  static constexpr int kActiveRefreshes = 2;

  struct Thread {
    KernelFile schedstat_file;
    KernelFile stat_file;
    KernelFile status_file;
    KernelFile children_file;
    // 0 until it has been read.
    uint64_t key = 0;
    int64_t run_ns = 0;
    int64_t start_ticks = 0;
    int64_t name_due_ns = 0;
    // What it has added to the tally.
    SchedulerCounts counted;
    CpuSplit cpu;
    std::array<char, 16> name{};
    int active_refreshes_left = 0;
    // Most threads of a large pool sleep. They keep only schedstat open, until they are seen to run.
    bool has_run_again = false;
    bool has_exited = false;
    bool may_have_children = true;
    // Whether the refresh or the listing in progress has come to it.
    bool is_visited = false;
  };

  // What one refresh is given, and what it has found.
  struct Pass {
    ThreadTally& tally;
    int64_t now_ns;
    bool has_lost_other_threads;
    Reason failure = {};
  };

  int read_file(pid_t id, KernelFile& file, const char* name, bool keeps_open);
  int read_stat(pid_t id, Thread& thread, int64_t now_ns, ProcessStat& stat);
  Reason read_thread(pid_t id, Thread& thread, Pass& pass);
  template <typename Choose>
  void read_threads(Pass& pass, Choose is_chosen);
  bool was_replaced_by_exec(int64_t gain_ns, const Pass& pass) const;
  int list_anew(const ProcessStat& stat);
  int64_t living_run_ns() const;

  pid_t pid_;
  std::map<pid_t, Thread> threads_;
  // At most the CPU time of the threads that have exited.
  int64_t exited_run_ns_ = 0;
  int64_t last_clock_ns_ = 0;
  // The last refresh succeeded, so `threads_` is complete and says which threads have run.
  bool is_refreshed_ = false;
};

}  // namespace isometer
