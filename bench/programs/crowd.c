// crowd PROCESSES BUSY: a tree of that many processes, of which BUSY do a little work every 70 ms.
// Prints a line when all have started, and ends with its stdin.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void live(int is_busy) {
  while (poll(&(struct pollfd){.fd = 0}, 1, is_busy ? 70 : -1) == 0) {
    for (volatile int spin = 0; spin < 1000; spin++) continue;
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  int processes = atoi(argv[1]), busy = atoi(argv[2]);
  for (int child = 1; child < processes; child++) {
    pid_t pid = fork();
    if (pid < 0) return perror("fork"), 1;
    if (pid > 0) continue;
    live(child <= busy);
    _exit(0);
  }
  dprintf(1, "ready\n");
  live(busy == processes);
  while (wait(NULL) > 0) continue;
  return 0;
}
