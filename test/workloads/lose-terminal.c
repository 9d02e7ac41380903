// lose-terminal COMMAND...: runs a command on a new terminal, which prints to stdout and hangs up when stdin
// ends. The command's group then gets SIGHUP, as from a shell. Exits with its status, or 200 + n if signal n
// killed it.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (argc < 2 || terminal < 0 || grantpt(terminal) || unlockpt(terminal)) return 2;
  int user_side = open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC);
  pid_t child = fork();
  if (child == 0) {
    setsid();
    int controlling = open(ptsname(terminal), O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++) dup2(controlling, fd);
    execvp(argv[1], argv + 1);
    _exit(127);
  }
  close(user_side);
  struct pollfd sources[] = {{terminal, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
  while (poll(sources, 2, -1) > 0 && !sources[1].revents) {
    char buffer[4096];
    ssize_t length = read(terminal, buffer, sizeof buffer);
    if (length <= 0 || write(STDOUT_FILENO, buffer, length) < 0) break;
  }
  close(terminal);
  kill(-child, SIGHUP);
  int status;
  wait(&status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 200 + WTERMSIG(status);
}
