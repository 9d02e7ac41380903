// crowd PROCESSES BUSY [PARENTS]: a tree of that many processes, of which BUSY do a little work every 70 ms.
// With PARENTS, the first that many, the root among them, have the others as equal shares of children.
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
  while (wait(NULL) > 0) continue;
  _exit(0);
}

static int is_child(void) {
  pid_t pid = fork();
  if (pid < 0) perror("fork"), _exit(1);
  return pid == 0;
}

int main(int argc, char** argv) {
  int started[2];
  if (argc < 3 || pipe(started) != 0) return 2;
  int processes = atoi(argv[1]), busy = atoi(argv[2]), parents = argc > 3 ? atoi(argv[3]) : 1;
  // In a flat tree the root sleeps unless all are busy.
  int first_busy = parents == 1 && busy < processes;
  int self = 0;
  for (int parent = 1; parent < parents && self == 0; parent++) self = is_child() ? parent : 0;
  for (int child = parents + self; child < processes && self < parents; child += parents) {
    if (is_child()) self = child;
  }
  close(started[1]);
  char byte;
  if (self == 0 && read(started[0], &byte, 1) == 0) dprintf(1, "ready\n");
  live(self >= first_busy && self < first_busy + busy);
}
