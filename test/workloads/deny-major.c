// deny-major CGROUP MAJOR FLAGS attaches a device program, as a service manager or container runtime would.
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  struct bpf_insn program[] = {
      {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, 4, 0},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
      {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 1, atoi(argv[2])},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
  };
  static union bpf_attr load, attach;
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insn_cnt = sizeof program / sizeof *program;
  load.insns = (uintptr_t)program;
  load.license = (uintptr_t) "";
  attach.attach_bpf_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  attach.target_fd = open(argv[1], O_RDONLY);
  attach.attach_type = BPF_CGROUP_DEVICE;
  attach.attach_flags = atoi(argv[3]);
  if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof attach) == 0) return 0;
  perror("bpf");
  return 1;
}
