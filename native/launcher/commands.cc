// What each command of lib/launcher/protocol.ts does.
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <tuple>

#include "launcher/session.h"
#include "os/files.h"
#include "os/system_error.h"

namespace isometer {
namespace {

int64_t number_at(const Command& command, size_t index) { return std::stoll(command.at(index)); }

template <typename Number>
std::vector<Number> numbers_from(const Command& command, size_t first) {
  std::vector<Number> numbers;
  for (size_t index = first; index < command.size(); index++) numbers.push_back(number_at(command, index));
  return numbers;
}

void write_or_throw(const std::string& path, const std::string& text) {
  if (!write_file(path, text)) throw SystemError(errno, "write", path);
}

bool take_pending_signal(int number) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, number);
  timespec at_once{};
  return sigtimedwait(&wanted, nullptr, &at_once) == number;
}

// Returns whether this process is a real-time one. If so, its children will be ordinary ones.
bool reset_realtime_on_fork() {
  int policy = sched_getscheduler(0);
  if (policy != SCHED_FIFO && policy != SCHED_RR) return false;
  sched_param priority{};
  if (sched_getparam(0, &priority) != 0 ||
      sched_setscheduler(0, policy | SCHED_RESET_ON_FORK, &priority) != 0)
    throw SystemError(errno, "sched_setscheduler");
  return true;
}

}  // namespace

bool Session::describe_child(const Command& command) {
  const std::string& name = command[0];
  if (name == "argv") {
    spec_.argv.assign(command.begin() + 1, command.end());
  } else if (name == "argv0") {
    spec_.argv0 = command.at(1);
  } else if (name == "setenv") {
    spec_.environment.set(command.at(1), command.at(2));
  } else if (name == "environ") {
    spec_.environment.replace({command.begin() + 1, command.end()});
  } else if (name == "inherit") {
    spec_.inherited.add(command);
  } else if (name == "cwd") {
    spec_.cwd = command.at(1);
  } else if (name == "rootfs") {
    spec_.mounts.rootfs = command.at(1);
  } else if (name == "mount") {
    spec_.mounts.add(command.at(1), command.at(2), command.at(3));
  } else if (name == "user") {
    spec_.user = Credentials{static_cast<uid_t>(number_at(command, 1)),
                             static_cast<gid_t>(number_at(command, 2)), numbers_from<gid_t>(command, 3)};
  } else if (name == "chown") {
    // If this fails, so does the change of user, which says why.
    std::ignore = fchown(number_at(command, 1), number_at(command, 2), number_at(command, 3));
  } else if (name == "reset-on-fork") {
    if (reset_realtime_on_fork()) channel_.send(Event("notice").with("notice", "left-realtime"));
  } else if (name == "new-session") {
    spec_.new_session = true;
  } else if (name == "join-v2") {
    spec_.unified_cgroup = command.at(1);
  } else if (name == "join-v1") {
    spec_.v1_cgroups.push_back(command.at(1));
  } else {
    return false;
  }
  return true;
}

bool Session::arrange_cgroups(const Command& command) {
  const std::string& name = command[0];
  if (name == "create") {
    leave_process_group();
    cgroups_.create(command.at(1));
  } else if (name == "adopt") {
    leave_process_group();
    cgroups_.adopt(command.at(1));
  } else if (name == "ensure") {
    if (mkdir(command.at(1).c_str(), 0755) != 0 && errno != EEXIST)
      throw SystemError(errno, "mkdir", command[1]);
  } else if (name == "write") {
    write_or_throw(command.at(1), command.at(2));
  } else if (name == "copy") {
    auto text = read_file(command.at(1));
    if (!text) throw SystemError(errno, "read", command[1]);
    write_or_throw(command.at(2), *text);
  } else if (name == "vacate") {
    leave_process_group();
    vacated_.vacate(command.at(1), command.at(2), numbers_from<pid_t>(command, 3));
  } else if (name == "thaw-into") {
    workload_.set_thaw_target(command.at(1));
  } else {
    return false;
  }
  return true;
}

bool Session::control_workload(const Command& command) {
  const std::string& name = command[0];
  if (name == "persist") {
    state_.open(command.at(1));
  } else if (name == "make-pipe") {
    Relay::make_pipe(command.at(1), number_at(command, 2));
  } else if (name == "relay") {
    relay_.open(command.at(1), command.at(2));
    if (workload_.pid() != 0) relay_.start();
  } else if (name == "lock") {
    locks_.lock(command.at(1));
  } else if (name == "unlock") {
    locks_.unlock(command.at(1));
  } else if (name == "fork") {
    fork_workload();
  } else if (name == "count-cpu") {
    workload_.count_cpu();
  } else if (name == "release") {
    workload_.release(number_at(command, 1));
  } else if (name == "follow") {
    leave_process_group();
    workload_.follow(number_at(command, 1), number_at(command, 2), number_at(command, 3));
  } else if (name == "timeout") {
    workload_.set_timeout(number_at(command, 1), number_at(command, 2));
    if (command.size() > 3) workload_.set_cpu_limit(number_at(command, 3), command.at(4));
  } else if (name == "reset-affinity") {
    workload_.reset_affinity();
  } else if (name == "signal") {
    workload_.signal(number_at(command, 1));
  } else if (name == "signal-if-outside-group") {
    if (getpgid(workload_.pid()) != spec_.process_group) workload_.signal(number_at(command, 1));
  } else if (name == "terminate") {
    workload_.terminate(number_at(command, 1), command.at(2));
  } else if (name == "rename") {
    prctl(PR_SET_NAME, command.at(1).c_str());
  } else if (name == "expect-signal") {
    if (!take_pending_signal(number_at(command, 1))) throw SystemError(EAGAIN, "sigtimedwait");
  } else {
    return false;
  }
  return true;
}

// So that a kill of the owner's group spares the launcher, which then cleans up. A group whose leader is in
// another pid namespace has no id to rejoin by: there the launcher leaves only after the fork.
void Session::leave_process_group() {
  pid_t group = getpgrp();
  if (group == getpid() || (group == 0 && workload_.pid() == 0)) return;
  spec_.process_group = group;
  setpgid(0, 0);
}

// To the kernel, a process whose parent is in another group of the same session keeps its own group from
// being orphaned. When such a workload exited, the stopped members of a daemon's group would get SIGHUP. So
// once the workload is in the owner's group, the launcher leaves the session. A group's leader may not, so it
// rejoins the owner's group for a moment.
void Session::leave_session() {
  if (spec_.new_session) return;
  if (spec_.process_group > 0) setpgid(0, spec_.process_group);
  setsid();
}

void Session::fork_workload() {
  leave_process_group();
  workload_.fork(spec_);
  leave_session();
  relay_.start();
  leave_process_group();
  // Hold on to nothing of the workload's: pipes must see end of file, and file systems must unmount.
  for (int fd = 0; fd < workload_descriptors_; fd++) {
    if (fcntl(fd, F_GETFD) == 0) close(fd);
  }
  if (chdir("/") != 0) throw SystemError(errno, "chdir", "/");
}

}  // namespace isometer
