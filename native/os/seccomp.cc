#include "os/seccomp.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <map>
#include <mutex>

namespace isometer {
namespace {

struct Trials {
  std::mutex mutex;
  std::string program;
  // By call: 0 or ENOSYS.
  std::map<long, int> verdicts;
};

// Never destroyed: a thread may still ask while the process exits.
Trials& trials() {
  static auto& instance = *new Trials;
  return instance;
}

// A child that shared our memory would be cheaper, but before Linux 5.16 its SIGSYS would kill us too.
// Returns 0 or an errno.
int start_trial(std::string program, long call, pid_t& child) {
  if (program.empty()) {
    child = fork();
    if (child == 0) try_call(call);
    return child < 0 ? errno : 0;
  }
  std::string flag = kTryCallFlag, number = std::to_string(call);
  char* arguments[] = {program.data(), flag.data(), number.data(), nullptr};
  char* environment[] = {nullptr};
  return posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments, environment);
}

}  // namespace

int check_seccomp(long call) {
  if (prctl(PR_GET_SECCOMP) == 0) return 0;
  auto& [mutex, program, verdicts] = trials();
  std::lock_guard lock(mutex);
  if (auto known = verdicts.find(call); known != verdicts.end()) return known->second;
  pid_t child = 0;
  if (int error = start_trial(program, call, child)) return error;
  int status = 0;
  // By pid, because libuv reaps its own children.
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return errno;
  if (WIFEXITED(status)) return verdicts[call] = 0;
  return WTERMSIG(status) == SIGSYS ? verdicts[call] = ENOSYS : EINTR;
}

void try_calls_with(const std::string& program) {
  std::lock_guard lock(trials().mutex);
  trials().program = program;
}

void try_call(long call) {
  // RLIMIT_CORE would not do: a core_pattern that is a pipe ignores it.
  prctl(PR_SET_DUMPABLE, 0);
  syscall(call, 0L, 0L, 0L, 0L, 0L, 0L);
  _exit(0);
}

}  // namespace isometer
