#pragma once
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static inline double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// For programs called as PROGRAM COUNT PAUSE_MS ARG...: prints the milliseconds that each call of `work`
// took.
static inline void time_repeatedly(int argc, char** argv, void (*work)(char** args)) {
  if (argc < 4) errx(2, "usage: COUNT PAUSE_MS ARG...");
  int pause_ms = atoi(argv[2]);
  for (int left = atoi(argv[1]); left > 0; left--) {
    if (pause_ms > 0) usleep(pause_ms * 1000);
    double start = now_ms();
    work(argv + 3);
    printf("%f\n", now_ms() - start);
  }
}
