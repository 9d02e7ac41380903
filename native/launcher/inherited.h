#pragma once

#include "launcher/channel.h"

namespace isometer {

// What the CLI's caller would have passed on to the command, where the launcher's owner no longer has it.
class InheritedState {
 public:
  // Takes an `inherit` command of lib/launcher/inherited.ts.
  void add(const Command& command);
  // In the child, before it changes user and is held. Throws a SystemError.
  void restore() const;
  // In the child, as the last step before exec. Until then every signal is blocked.
  void restore_signal_mask() const;
};

}  // namespace isometer
