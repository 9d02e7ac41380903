// ping-pong ROUNDS OURS THEIRS: two processes on one CPU pass a byte to and fro, each in the cgroup whose
// cgroup.procs is named. Starts at the end of stdin, and prints the CPU microseconds for each context switch.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void join(const char* members) {
  FILE* file = fopen(members, "w");
  if (!file || fputs("0", file) < 0 || fclose(file) != 0) perror(members), exit(1);
}

static double cpu_us(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec * 1e6 + used.tv_nsec / 1e3;
}

int main(int argc, char** argv) {
  int there[2], back[2];
  char byte = 0;
  if (argc != 4 || pipe(there) || pipe(back)) return 2;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  join(argv[2]);
  while (read(0, &byte, 1) > 0) continue;
  if (fork() == 0) {
    join(argv[3]);
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) continue;
    _exit(0);
  }
  close(back[1]);
  int rounds = atoi(argv[1]);
  double before = cpu_us();
  for (int round = 0; round < rounds; round++) {
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
  }
  // Each process is switched out once a round.
  printf("%f\n", (cpu_us() - before) / rounds);
  close(there[1]);
  return wait(NULL) < 0;
}
