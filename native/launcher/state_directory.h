#pragma once

#include <string>

#include "launcher/channel.h"
#include "os/unique_fd.h"

namespace isometer {

// How a container that outlives its owner is found again: a socket while it runs, a file once it has ended.
class StateDirectory {
 public:
  void open(const std::string& path);
  explicit operator bool() const { return static_cast<bool>(listener_); }

  int listener() const { return listener_.get(); }
  // Returns whether the file was written.
  bool save_exit(Event report) const;
  // If so, no owner can find this launcher again.
  bool was_deleted() const;

 private:
  UniqueFd directory_;
  UniqueFd listener_;
};

}  // namespace isometer
