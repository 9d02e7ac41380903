#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launcher/affinity.h"
#include "launcher/environment.h"
#include "launcher/inherited.h"
#include "launcher/mounts.h"
#include "os/unique_fd.h"

namespace isometer {

struct Credentials {
  uid_t uid;
  gid_t gid;
  std::vector<gid_t> groups;
};

struct ChildSpec {
  std::vector<std::string> argv;
  // What the program sees in place of argv[0], which still names the file.
  std::optional<std::string> argv0;
  Environment environment;
  InheritedState inherited;
  // Noted at the launcher's start, before it is moved to any other cgroup.
  std::optional<CpuMask> pinned = pinned_cpus();
  std::string cwd;
  MountPlan mounts;
  std::string unified_cgroup;
  std::vector<std::string> v1_cgroups;
  std::optional<Credentials> user;
  bool new_session = false;
  // The owner's process group, if the launcher has left it already.
  pid_t process_group = 0;
};

// The workload's first process: born in its cgroups, set up, and held just before exec.
class HeldChild {
 public:
  // Returns once the child is held. Throws the error that it met instead.
  explicit HeldChild(const ChildSpec& spec);

  pid_t pid() const { return pid_; }
  void release();
  // Returns once the child has called exec, or died. Throws if exec failed.
  void await_exec();
  // When it called exec, on the monotonic clock; 0 until then.
  int64_t started_ns() const;
  // The CPU time that it spent on our set-up before that.
  int64_t set_up_cpu_ns() const;

  struct Report;

 private:
  bool start(const ChildSpec& spec, bool born_in_cgroup);
  void throw_reported_failure() const;

  Report* report_;
  UniqueFd gate_;
  pid_t pid_ = 0;
};

}  // namespace isometer
