// in-terminal COMMAND...: runs a command on a new terminal, which types what stdin gives and prints to
// stdout.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (argc < 2 || terminal < 0 || grantpt(terminal) || unlockpt(terminal)) return 2;
  int user_side = open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (fork() == 0) {
    setsid();
    int controlling = open(ptsname(terminal), O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++) dup2(controlling, fd);
    execvp(argv[1], argv + 1);
    _exit(127);
  }
  close(user_side);
  struct pollfd sources[] = {{terminal, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
  while (poll(sources, 2, -1) > 0) {
    char buffer[4096];
    int from_terminal = sources[0].revents != 0;
    ssize_t length = read(from_terminal ? terminal : STDIN_FILENO, buffer, sizeof buffer);
    if (length <= 0 || write(from_terminal ? STDOUT_FILENO : terminal, buffer, length) < 0) break;
  }
  int status;
  wait(&status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 200 + WTERMSIG(status);
}
