// time-command COUNT PAUSE_MS COMMAND...: times a command from its spawn to its exit, with its output
// dropped.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "timing.h"

extern char** environ;
static posix_spawn_file_actions_t quiet;

static void run(char** command) {
  pid_t pid;
  int status;
  if (posix_spawnp(&pid, command[0], &quiet, NULL, command, environ) != 0)
    errx(1, "cannot start %s", command[0]);
  if (waitpid(pid, &status, 0) < 0 || status != 0) errx(1, "%s failed", command[0]);
}

int main(int argc, char** argv) {
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&quiet, STDOUT_FILENO, STDERR_FILENO);
  time_repeatedly(argc, argv, run);
}
