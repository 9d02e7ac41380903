// crunch ROUNDS: a fixed amount of arithmetic. Prints the milliseconds of wall time that it took.
#include "timing.h"

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: ROUNDS");
  double start = now_ms();
  unsigned long state = 1;
  for (long left = atol(argv[1]); left > 0; left--) {
    state = state * 6364136223846793005UL + 1;
    __asm__ volatile("" : "+r"(state));
  }
  printf("%f\n", now_ms() - start);
}
