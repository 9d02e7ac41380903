#include "spawn/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>

#include "os/system_error.h"

namespace isometer {
namespace {

struct SpawnSettings {
  SpawnSettings() {
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    // Not sigfillset: it leaves out glibc's own two signals, which the child would then ignore.
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
};

}  // namespace

SpawnRequest::SpawnRequest(const std::vector<int>& stdio) : stdio_(stdio) {
  for (int fd : stdio) sources_.push_back(fd >= 0 ? above_targets(fd) : UniqueFd());
}

// So that setting up one of the launcher's descriptors never overwrites the source of another.
UniqueFd SpawnRequest::above_targets(int fd) const {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, static_cast<int>(stdio_.size()) + 1));
  if (!copy) throw SystemError(errno, "dup", std::to_string(fd));
  return copy;
}

SpawnedLauncher SpawnRequest::spawn() {
  std::vector<UniqueFd> sources = std::move(sources_);
  std::vector<UniqueFd> pipes(stdio_.size());
  SpawnSettings settings;
  int ends[2];
  int target = 0;
  for (; target < static_cast<int>(stdio_.size()); target++) {
    if (stdio_[target] == kPipe) {
      if (pipe2(ends, O_CLOEXEC) != 0) throw SystemError(errno, "pipe");
      bool launcher_reads = target == STDIN_FILENO;
      pipes[target].reset(ends[launcher_reads]);
      sources[target] = above_targets(UniqueFd(ends[!launcher_reads]).get());
    }
    if (sources[target]) posix_spawn_file_actions_adddup2(&settings.actions, sources[target].get(), target);
    if (stdio_[target] == kDevNull)
      posix_spawn_file_actions_addopen(&settings.actions, target, "/dev/null", O_RDWR, 0);
  }
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw SystemError(errno, "socketpair");
  UniqueFd socket(ends[0]);
  UniqueFd launcher_end = above_targets(UniqueFd(ends[1]).get());
  posix_spawn_file_actions_adddup2(&settings.actions, launcher_end.get(), target);

  std::string socket_number = std::to_string(target);
  char* argv[] = {name.data(), socket_number.data(), nullptr};
  std::vector<char*> envp;
  for (std::string& entry : environment) envp.push_back(entry.data());
  envp.push_back(nullptr);
  pid_t pid;
  if (int error =
          posix_spawn(&pid, path.c_str(), &settings.actions, &settings.attributes, argv, envp.data())) {
    throw SystemError(error, "spawn", path);
  }
  return {ChildProcess(pid), std::move(socket), std::move(pipes)};
}

}  // namespace isometer
