#pragma once

#include <string>

#include "reading/kernel_file.h"

namespace isometer {

struct Cgroup {
  std::string path;
  int version = 0;  // 0 where there is no cgroup.
  std::string hierarchy;
};

// The cgroup to read for each kind of statistic. Several may be the same directory.
struct Cgroups {
  Cgroup cpuacct;
  Cgroup cpu;
  Cgroup memory;
  Cgroup io;
  Cgroup members;
  Cgroup unified;
  Cgroup pids;
};

inline int read_cgroup_file(KernelFile& file, const Cgroup& cgroup, const char* name, TextBuffer& buffer) {
  return file.read(buffer, [&] { return Path{cgroup.path, "/", name}; });
}

}  // namespace isometer
