// spikes: at a byte on stdin, burns 20 ms of CPU, and later holds 64 MiB for 50 ms. Then prints the monotonic
// nanoseconds at which the burst began and ended, the memory began to grow, was whole, began to go and was
// gone.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static long long read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void) {
  enum { kBytes = 64 << 20 };
  long long marks[6];
  char byte;
  if (read(0, &byte, 1) != 1) return 1;
  usleep(100000);
  marks[0] = read_clock(CLOCK_MONOTONIC);
  for (long long goal = read_clock(CLOCK_THREAD_CPUTIME_ID) + 20000000;
       read_clock(CLOCK_THREAD_CPUTIME_ID) < goal;) {
    for (volatile int spin = 0; spin < 20000; spin++) continue;
  }
  marks[1] = read_clock(CLOCK_MONOTONIC);
  usleep(100000);
  marks[2] = read_clock(CLOCK_MONOTONIC);
  char* memory = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  memset(memory, 1, kBytes);
  marks[3] = read_clock(CLOCK_MONOTONIC);
  usleep(50000);
  marks[4] = read_clock(CLOCK_MONOTONIC);
  munmap(memory, kBytes);
  marks[5] = read_clock(CLOCK_MONOTONIC);
  usleep(100000);
  for (int mark = 0; mark < 6; mark++) dprintf(1, "%lld%c", marks[mark], mark < 5 ? ' ' : '\n');
  return read(0, &byte, 1) < 0;
}
