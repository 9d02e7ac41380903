#pragma once

#include <sys/resource.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "launcher/channel.h"

namespace isometer {

// Bit n - 1 stands for signal n, as in /proc/PID/status. libc's own sets leave out the signals that it uses
// itself.
using SignalSet = uint64_t;

SignalSet ignored_signals();
SignalSet blocked_signals();

// What the CLI's caller would have passed on to the command, where the launcher's owner no longer has it.
class InheritedState {
 public:
  // Takes an `inherit` command of lib/launcher/inherited.ts.
  void add(const Command& command);
  // In the child, before it changes user and is held. Throws a SystemError.
  void restore() const;
  // In the child, as the last step before exec. Until then every signal is blocked.
  void restore_signal_mask() const;

 private:
  std::optional<SignalSet> ignored_;
  SignalSet blocked_ = 0;
  std::optional<rlim_t> open_files_;
  // Node makes its pipes non-blocking, which other programs do not expect.
  std::array<std::string, 3> streams_{"blocking", "blocking", "blocking"};
};

}  // namespace isometer
