#include "launcher/child.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "os/clock.h"
#include "os/files.h"
#include "os/seccomp.h"
#include "os/system_error.h"

namespace isometer {

// Shared memory, so that the child can stamp the clock and report a failure without a system call.
struct HeldChild::Report {
  int64_t started_ns;
  int64_t set_up_cpu_ns;
  int error_number;
  const char* call;
  char path[PATH_MAX];
};

namespace {

// Declared here so that the build needs no recent kernel headers.
constexpr long kClone3 = 435;
constexpr uint64_t kCloneIntoCgroup = 0x200000000;
struct CloneArguments {
  uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid, set_tid_size,
      cgroup;
};

pid_t fork_into(const std::string& cgroup) {
  UniqueFd directory(open(cgroup.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return -1;
  CloneArguments arguments{};
  arguments.flags = kCloneIntoCgroup;
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = directory.get();
  return guarded_syscall(kClone3, &arguments, sizeof arguments);
}

[[noreturn]] void fail(HeldChild::Report& report, const char* call, const std::string& path = "") {
  report.error_number = errno;
  report.call = call;
  snprintf(report.path, sizeof report.path, "%s", path.c_str());
  _exit(127);
}

void set_up(const ChildSpec& spec, bool born_in_cgroup, HeldChild::Report& report) {
  auto join = [&](const std::string& file) {
    if (!write_file(file, "0")) fail(report, "join", file);
  };
  if (!born_in_cgroup && !spec.unified_cgroup.empty()) {
    join(spec.unified_cgroup + "/cgroup.procs");
    // The cgroup was not charged for the time until now.
    report.set_up_cpu_ns = -now_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  // A thread that moves itself skips a global lock, which costs a write to cgroup.procs some 15 ms.
  for (const std::string& cgroup : spec.v1_cgroups) join(cgroup + "/tasks");
  // Before Linux 6.2, joining a cpuset replaces the mask that the caller was pinned to.
  if (spec.pinned) set_affinity(0, *spec.pinned);

  if (spec.new_session) {
    if (setsid() < 0) fail(report, "setsid");
  } else if (spec.process_group > 0 && setpgid(0, spec.process_group) != 0) {
    fail(report, "setpgid");
  }
  try {
    if (!spec.mounts.empty()) enter_mount_namespace(spec.mounts);
    spec.inherited.restore();
  } catch (const SystemError& error) {
    errno = error.number;
    fail(report, error.syscall, error.path);
  }
  if (const auto& user = spec.user) {
    if (setgroups(user->groups.size(), user->groups.data()) != 0) fail(report, "setgroups");
    if (setgid(user->gid) != 0) fail(report, "setgid");
    if (setuid(user->uid) != 0) fail(report, "setuid");
  }
  if (!spec.cwd.empty() && chdir(spec.cwd.c_str()) != 0) fail(report, "chdir", spec.cwd);
}

bool is_on_path(const std::string& name) {
  const char* path = getenv("PATH");
  std::string_view rest = path ? path : "/bin:/usr/bin";
  for (;;) {
    std::string directory(rest.substr(0, rest.find(':')));
    if (access((directory.empty() ? name : directory + "/" + name).c_str(), F_OK) == 0) return true;
    if (directory.size() == rest.size()) return false;
    rest.remove_prefix(directory.size() + 1);
  }
}

[[noreturn]] void run_child(const ChildSpec& spec, bool born_in_cgroup, int gate, HeldChild::Report& report) {
  std::vector<char*> argv = null_terminated(spec.argv);
  if (spec.argv0) argv[0] = const_cast<char*>(spec.argv0->c_str());
  // execvp finds PATH here too.
  std::vector<char*> variables = null_terminated(spec.environment.entries());
  environ = variables.data();
  set_up(spec, born_in_cgroup, report);

  char token = 0;
  if (write(gate, &token, 1) != 1 || read(gate, &token, 1) != 1) _exit(127);
  report.set_up_cpu_ns += now_ns(CLOCK_THREAD_CPUTIME_ID);
  report.started_ns = now_ns();
  spec.inherited.restore_signal_mask();
  execvp(spec.argv[0].c_str(), argv.data());
  // execvp also gives EACCES for a directory of PATH that we may not search, where a shell says "not found".
  if (errno == EACCES && spec.argv[0].find('/') == std::string::npos) {
    errno = is_on_path(spec.argv[0]) ? EACCES : ENOENT;
  }
  fail(report, "exec", spec.argv[0]);
}

}  // namespace

HeldChild::HeldChild(const ChildSpec& spec) {
  if (spec.argv.empty()) throw SystemError(EINVAL, "exec");
  if (int error = spec.mounts.empty() ? 0 : check_seccomp(SYS_mount)) throw SystemError(error, "unshare");
  void* page = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw SystemError(errno, "mmap");
  report_ = static_cast<Report*>(page);
  // Old kernels and some seccomp policies refuse clone3, and some kernels kill a child that is cloned
  // out of a cgroup whose cgroup.kill was ever written.
  if (!spec.unified_cgroup.empty() && start(spec, true)) return;
  if (!start(spec, false)) throw SystemError(errno, "fork");
}

bool HeldChild::start(const ChildSpec& spec, bool born_in_cgroup) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw SystemError(errno, "socketpair");
  gate_.reset(ends[0]);
  UniqueFd child_end(ends[1]);
  pid_ = born_in_cgroup ? fork_into(spec.unified_cgroup) : fork();
  if (pid_ < 0) return false;
  if (pid_ == 0) {
    gate_.reset();
    run_child(spec, born_in_cgroup, child_end.get(), *report_);
  }
  child_end.reset();
  char token;
  if (read(gate_.get(), &token, 1) == 1) return true;
  waitpid(pid_, nullptr, 0);
  throw_reported_failure();
  errno = ESRCH;
  return false;
}

void HeldChild::release() {
  char token = 0;
  send(gate_.get(), &token, 1, MSG_NOSIGNAL);
}

void HeldChild::await_exec() {
  char token;
  recv(gate_.get(), &token, 1, 0);
  gate_.reset();
  throw_reported_failure();
}

int64_t HeldChild::started_ns() const { return report_->error_number == 0 ? report_->started_ns : 0; }

int64_t HeldChild::set_up_cpu_ns() const { return report_->set_up_cpu_ns; }

void HeldChild::throw_reported_failure() const {
  if (report_->error_number != 0) throw SystemError(report_->error_number, report_->call, report_->path);
}

}  // namespace isometer
