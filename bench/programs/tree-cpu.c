// tree-cpu COMMAND...: prints the CPU milliseconds of a command and of all that it starts, orphans included,
// and then its wall milliseconds. The command's output is dropped.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "timing.h"

int main(int argc, char** argv) {
  if (argc < 2 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return 2;
  double start = now_ms();
  pid_t pid = fork();
  if (pid == 0) {
    int null = open("/dev/null", O_WRONLY);
    if (dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0) execvp(argv[1], argv + 1);
    _exit(127);
  }
  int status;
  if (waitpid(pid, &status, 0) < 0 || status != 0) errx(1, "%s failed", argv[1]);
  double wall = now_ms() - start;
  while (wait(NULL) > 0) continue;
  struct rusage used;
  getrusage(RUSAGE_CHILDREN, &used);
  printf("%f %f\n",
         (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 +
             (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3,
         wall);
}
