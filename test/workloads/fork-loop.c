// fork-loop COUNT: every process forks for ever, and says when a fork first fails. COUNT caps them all, so
// that a limit that does not hold fails a test and not the machine.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  int* shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (;;) {
    if (shared[0] >= atoi(argv[1])) pause();
    pid_t child = fork();
    if (child == 0) alarm(120);
    if (child > 0) __sync_fetch_and_add(&shared[0], 1);
    if (child < 0 && !__sync_lock_test_and_set(&shared[1], 1)) dprintf(STDOUT_FILENO, "refused\n");
    if (child < 0) usleep(20000);
  }
}
