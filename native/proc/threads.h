#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "reading/kernel_file.h"
#include "reading/metrics.h"

namespace isometer {

struct SchedulerCounts {
  double voluntary_switches = 0;
  double involuntary_switches = 0;
  double wait_ns = 0;
};

// Appends the ids of a process's threads. Returns 0 or an errno.
int list_threads(pid_t pid, std::vector<pid_t>& threads);

// Reads the files that the kernel keeps only for each thread of a process. `has_others` says whether there
// are threads besides the main one. A thread that has gone is no error.
class Threads {
 public:
  explicit Threads(pid_t pid) : pid_(pid) {}

  // Appends to `children`. Returns 0 or an errno.
  int read_children(bool has_others, std::vector<pid_t>& children);

  // Both add to `total` what each thread has gained since it was last read. They return 0 or an errno.
  int add_switches(bool has_others, SchedulerCounts& total);
  int add_wait(bool has_others, SchedulerCounts& total);

 private:
  struct Thread {
    KernelFile children;
    KernelFile status;
    KernelFile schedstat;
    SchedulerCounts counted;
    bool is_listed = true;
  };

  template <typename Use>
  int read_each(bool has_others, KernelFile Thread::*file, const char* name, Use use);
  int update_others(bool has_others);

  pid_t pid_;
  Thread main_;
  std::map<pid_t, Thread> others_;
};

}  // namespace isometer
