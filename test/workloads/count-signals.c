// count-signals NUMBER: prints "ready", waits for that signal, then prints how many came within half a
// second.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, atoi(argv[1]));
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  puts("ready");
  fflush(stdout);
  struct timespec patience = {60, 0}, more = {0, 500000000};
  int count = 0;
  while (sigtimedwait(&wanted, NULL, count ? &more : &patience) > 0) count++;
  printf("signals=%d\n", count);
  return 0;
}
