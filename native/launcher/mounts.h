#pragma once

#include <string>
#include <vector>

namespace isometer {

struct MountStep {
  enum class Kind { kBind, kBindReadOnly, kDevice, kTmpfs, kSymlink, kMakeReadOnly };
  Kind kind;
  // As the workload will see it. It is made if it is missing.
  std::string target;
  // A path of the host's to bind, its device node to copy, or the text of a link.
  std::string source;
};

struct MountPlan {
  // Empty keeps the host's root.
  std::string rootfs;
  std::vector<MountStep> steps;

  // Takes a step by its name in the protocol.
  void add(const std::string& kind, const std::string& target, const std::string& source);
  bool empty() const { return rootfs.empty() && steps.empty(); }
};

// Moves this process into a mount namespace of its own, from which nothing reaches the host's, and carries
// out the plan there. Throws a SystemError.
void enter_mount_namespace(const MountPlan& plan);

}  // namespace isometer
