// forbid-calls NAME,... COMMAND...: runs a command that is killed if it makes one of the named system calls,
// as under systemd's SystemCallFilter=.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int forbid(unsigned call) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 125;
  if (strstr(argv[1], "perf_event_open") && forbid(SYS_perf_event_open)) return 125;
  if (strstr(argv[1], "bpf") && forbid(SYS_bpf)) return 125;
  if (strstr(argv[1], "kcmp") && forbid(SYS_kcmp)) return 125;
  execvp(argv[2], argv + 2);
  return 127;
}
