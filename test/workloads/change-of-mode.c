// change-of-mode: keeps one CPU busy throughout: 600 ms in user mode, 250 ms in the kernel, and 600 ms in
// user mode again. Prints the milliseconds since the epoch at which the time in the kernel began and ended.
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double read_ms(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noinline)) static void compute(double ms) {
  for (double goal = read_ms(CLOCK_THREAD_CPUTIME_ID) + ms; read_ms(CLOCK_THREAD_CPUTIME_ID) < goal;) {
    for (volatile int spin = 0; spin < 200000; spin++) continue;
  }
}

__attribute__((noinline)) static int read_zeros(double ms) {
  static char buffer[1 << 20];
  int zeros = open("/dev/zero", O_RDONLY);
  for (double goal = read_ms(CLOCK_THREAD_CPUTIME_ID) + ms; read_ms(CLOCK_THREAD_CPUTIME_ID) < goal;) {
    if (read(zeros, buffer, sizeof buffer) < 0) return -1;
  }
  return close(zeros);
}

int main(void) {
  compute(600);
  double from = read_ms(CLOCK_REALTIME);
  if (read_zeros(250) != 0) return 1;
  printf("%.0f %.0f\n", from, read_ms(CLOCK_REALTIME));
  compute(600);
  return 0;
}
