// Prints the CPU milliseconds that a process has used, those of its threads that have ended included.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char** argv) {
  clockid_t clock;
  struct timespec used;
  if (argc != 2 || clock_getcpuclockid(atoi(argv[1]), &clock) != 0 || clock_gettime(clock, &used) != 0)
    return 1;
  printf("%.6f\n", used.tv_sec * 1e3 + used.tv_nsec / 1e6);
}
