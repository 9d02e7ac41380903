#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "network/interfaces.h"
#include "reading/kernel_file.h"

namespace isometer {

// Whose traffic to read. With neither field it is the host's.
struct NetworkOwner {
  pid_t pid = 0;
  // Files that list pids, such as cgroup.procs. The first that lists any gives the workload's processes.
  std::vector<std::string> pid_lists = {};

  bool is_host() const { return pid == 0 && pid_lists.empty(); }
};

// The kernel counts traffic by network namespace. This reads the host's, or that of a workload which is not
// in the host's. One thread at a time.
class NetworkReader {
 public:
  NetworkReader(NetworkOwner owner, bool wants_totals);
  NetworkReader(NetworkReader&&) = delete;

  void read(Row& row, KeyedRows& children);

 private:
  // Each leaves the text of net/dev in the buffer, unless it gives a reason.
  Reason read_host(TextBuffer& buffer);
  Reason read_workload(TextBuffer& buffer);

  void find_host();
  int list_links(std::vector<Link>& links) const;

  NetworkOwner owner_;
  Interfaces interfaces_;
  KernelFile host_file_{kLongLineBytes};
  // The directory in /proc of a process in the namespace that is read.
  std::string process_;
  // Namespaces go by their inode numbers. 0 is one that is not known.
  ino_t namespace_ = 0;
  ino_t own_namespace_ = 0;
  ino_t host_namespace_ = 0;
};

}  // namespace isometer
