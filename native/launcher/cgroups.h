#pragma once

#include <string>
#include <vector>

#include "launcher/processes.h"

namespace isometer {

// Cgroups that this launcher empties and removes, with whatever was made beneath them.
class OwnedCgroups {
 public:
  void create(const std::string& path);
  void adopt(const std::string& path) { paths_.push_back(path); }

  bool populated() const;
  Pids members() const;
  // Sends SIGKILL to every member, frozen ones too.
  void kill_members() const;
  // Throws if one is still busy at `deadline_ns`.
  void remove(int64_t deadline_ns);

 private:
  std::vector<std::string> paths_;
};

}  // namespace isometer
