// burn MILLISECONDS: spins until the process has used that much CPU time, start-up included.
#include <stdlib.h>
#include <time.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  double goal = atof(argv[1]);
  struct timespec used;
  do {
    for (volatile int spin = 0; spin < 20000; spin++) continue;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  } while (used.tv_sec * 1e3 + used.tv_nsec / 1e6 < goal);
  return 0;
}
