// tree-cpu FILE COMMAND...: writes to FILE the CPU milliseconds of a command and of all that it starts,
// orphans included. The command's output is dropped.
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return 2;
  pid_t pid = fork();
  if (pid == 0) {
    int null = open("/dev/null", O_WRONLY);
    if (dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0) execvp(argv[2], argv + 2);
    _exit(127);
  }
  int status;
  if (waitpid(pid, &status, 0) < 0 || status != 0) errx(1, "%s failed", argv[2]);
  while (wait(NULL) > 0) continue;
  struct rusage used;
  getrusage(RUSAGE_CHILDREN, &used);
  double seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
  FILE* file = fopen(argv[1], "w");
  return !file ||
         fprintf(file, "%f\n", seconds * 1e3 + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3) < 0;
}
