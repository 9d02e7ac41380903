// Exits with 0 if the kernel allows this, so that a test can ask without going through the library:
//   kernel-allows perf TYPE CONFIG user|kernel [CGROUP]    perf_event_open, for this process or for a cgroup
//   kernel-allows clone-into CGROUP                        clone3 with CLONE_INTO_CGROUP
//   kernel-allows kcmp                                     kcmp, on its own address space
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long open_event(char** words) {
  struct perf_event_attr event = {.size = sizeof event, .type = atoi(words[0]), .config = atoi(words[1])};
  event.exclude_kernel = event.exclude_hv = strcmp(words[2], "user") == 0;
  if (!words[3]) return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  const int cgroup = open(words[3], O_RDONLY);
  return syscall(SYS_perf_event_open, &event, cgroup, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);
}

// The numbers are spelled out because older headers lack them.
static long clone_into(const char* cgroup) {
  enum { kClone3 = 435, kFlags = 0, kExitSignal = 4, kCgroup = 10 };
  uint64_t arguments[] = {[kFlags] = 1ULL << 33, [kExitSignal] = SIGCHLD, [kCgroup] = open(cgroup, O_RDONLY)};
  const long child = syscall(kClone3, arguments, sizeof arguments);
  if (child == 0) _exit(0);
  return child < 0 ? child : wait(NULL);
}

int main(int argc, char** argv) {
  if (argc >= 5 && strcmp(argv[1], "perf") == 0) return open_event(argv + 2) < 0;
  if (argc == 3 && strcmp(argv[1], "clone-into") == 0) return clone_into(argv[2]) < 0;
  if (argc == 2 && strcmp(argv[1], "kcmp") == 0) return syscall(SYS_kcmp, getpid(), getpid(), 1, 0, 0) != 0;
  return 2;
}
