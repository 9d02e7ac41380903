// The launcher starts one workload, reaps all that it starts, and removes its cgroups even if its owner is
// killed. It is a separate, small program because a forked child inherits its parent's peak memory.
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "launcher/entry.h"
#include "launcher/session.h"
#include "os/seccomp.h"

int main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == isometer::kTryCallFlag) isometer::try_call(atol(argv[2]));
  if (argc > 1 && argv[1][0] == '-') return isometer::run_entry_mode({argv + 1, argv + argc});
  if (argc != 2 || atoi(argv[1]) <= STDERR_FILENO) {
    fputs("isometer starts this program itself.\n", stderr);
    return 125;
  }
  // Only its owner, or SIGKILL, ends it. SIGCHLD must be blocked too, or the signalfd would miss it.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  try {
    isometer::Session(atoi(argv[1])).run();
    return 0;
  } catch (const std::exception&) {
    // Standard error is the workload's. An owner that is still there sees the socket close.
    return 125;
  }
}
