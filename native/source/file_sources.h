#pragma once

#include <memory>

#include "cgroup/cgroup.h"
#include "network/network_reader.h"
#include "proc/process_tree.h"
#include "source/source.h"

namespace isometer {

// The sources that read the kernel's files. With no columns, each still tells when its target has ended.
std::unique_ptr<Source> make_process_source(pid_t pid, ProcessTreeOptions options, MetricColumns columns);
// It reads nothing, so it needs no /proc. The target lives until `pid` is reaped.
std::unique_ptr<Source> make_pid_source(pid_t pid);
// The target lives as long as `directory`. An open file holds a page of the kernel's memory, so a cgroup that
// is seldom read should keep none.
std::unique_ptr<Source> make_cgroup_source(Cgroups cgroups, std::string directory, MetricColumns columns,
                                           bool keeps_files);
std::unique_ptr<Source> make_host_source(MetricColumns columns);
// It does not tell when its target has ended.
std::unique_ptr<Source> make_network_source(NetworkOwner owner, MetricColumns columns);

}  // namespace isometer
