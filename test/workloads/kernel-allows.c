// Exits with 0 if the kernel allows this, so that a test can ask without going through the library:
//   kernel-allows perf TYPE CONFIG user|kernel [CGROUP]    perf_event_open, for this process or for a cgroup
//   kernel-allows clone-into CGROUP                        clone3 with CLONE_INTO_CGROUP
//   kernel-allows kcmp                                     kcmp, on its own address space
//   kernel-allows bpf                                      a BPF ring buffer, and a program on a tracepoint
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/bpf.h>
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

static long trace_with_bpf(void) {
  enum { kRingBuffer = 27 };
  union bpf_attr ring = {.map_type = kRingBuffer, .max_entries = 1 << 16};
  struct bpf_insn steps[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  static union bpf_attr load, attach;
  load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
  load.insn_cnt = 2;
  load.insns = (uintptr_t)steps;
  load.license = (uintptr_t) "Dual MIT/GPL";
  if (syscall(SYS_bpf, BPF_MAP_CREATE, &ring, 4 * sizeof ring.map_type) < 0) return -1;
  attach.raw_tracepoint.name = (uintptr_t) "sched_process_free";
  attach.raw_tracepoint.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  return syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof attach);
}

int main(int argc, char** argv) {
  if (argc >= 5 && strcmp(argv[1], "perf") == 0) return open_event(argv + 2) < 0;
  if (argc == 3 && strcmp(argv[1], "clone-into") == 0) return clone_into(argv[2]) < 0;
  if (argc == 2 && strcmp(argv[1], "kcmp") == 0) return syscall(SYS_kcmp, getpid(), getpid(), 1, 0, 0) != 0;
  if (argc == 2 && strcmp(argv[1], "bpf") == 0) return trace_with_bpf() < 0;
  return 2;
}
