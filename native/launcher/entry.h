#pragma once

#include <span>

namespace isometer {

// The launcher's program also runs briefly on each side of Node, and ends in an exec. `words` is one of:
//
//   --describe-environ
//       For scripts/entry.sh: see shell_environ.h.
//   --enter DESCRIPTION... -- node SCRIPT ARG...
//       Notes what Node's start-up will change, for lib/cli/inheritance.ts.
//   --exec FD
//       Restores it, for lib/launcher/inherited-spawn.ts.
//
// Returns an exit status, if it returns.
int run_entry_mode(std::span<char*> words);

}  // namespace isometer
