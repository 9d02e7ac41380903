// bare-run COUNT PAUSE_MS LAUNCHER [join-v1|join-v2 CGROUP | read FILE]...
// The floor for run(['true']): the same launcher, cgroups, counters and statistics, with nothing else.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "timing.h"

static const int kEvents[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                              PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS};
enum { kEventCount = sizeof kEvents / sizeof *kEvents };

static FILE *requests, *replies;

static void order(const char* verb, const char* argument) {
  fprintf(requests, "%d%c%s%c", argument ? 2 : 1, 0, verb, 0);
  if (argument) fprintf(requests, "%s%c", argument, 0);
}

static void send_orders(void) {
  order("sync", NULL);
  fflush(requests);
}

static const char* await_reply(const char* holding) {
  static char line[4096];
  while (fgets(line, sizeof line, replies) && !strstr(line, "\"failed\"")) {
    if (strstr(line, holding)) return strstr(line, holding) + strlen(holding);
  }
  errx(1, "the launcher failed: %s", line);
}

static pid_t spawn_launcher(char* path) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) err(1, "socketpair");
  fcntl(ends[0], F_SETFD, FD_CLOEXEC);
  char number[16];
  sprintf(number, "%d", ends[1]);
  pid_t pid;
  if (posix_spawn(&pid, path, NULL, NULL, (char*[]){path, number, NULL}, environ) != 0)
    errx(1, "cannot spawn");
  close(ends[1]);
  requests = fdopen(dup(ends[0]), "w");
  replies = fdopen(ends[0], "r");
  return pid;
}

static int open_counter(int event, pid_t pid) {
  struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                 .size = sizeof attr,
                                 .config = event,
                                 .disabled = 1,
                                 .inherit = 1,
                                 .enable_on_exec = 1,
                                 .exclude_kernel = geteuid() != 0};
  return syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void read_and_close(int fd, const char* what) {
  char text[8192];
  if (fd < 0 || read(fd, text, sizeof text) < 0) err(1, "%s", what);
  close(fd);
}

static void run(char** args) {
  pid_t launcher = spawn_launcher(args[0]);
  for (char** step = args + 1; *step; step += 2) {
    if (strcmp(step[0], "read") == 0) continue;
    order("create", step[1]);
    order(step[0], step[1]);
  }
  order("argv", "true");
  order("fork", NULL);
  send_orders();
  pid_t pid = atoi(await_reply("\"pid\":"));

  int counters[kEventCount];
  for (int i = 0; i < kEventCount; i++) counters[i] = open_counter(kEvents[i], pid);
  order("release", "5000000");
  send_orders();
  if (atoi(await_reply("\"status\":")) != 0) errx(1, "true failed");

  for (int i = 0; i < kEventCount; i++) read_and_close(counters[i], "a perf counter");
  for (char** step = args + 1; *step; step += 2) {
    if (strcmp(step[0], "read") == 0) read_and_close(open(step[1], O_RDONLY), step[1]);
  }
  order("remove", NULL);
  send_orders();
  await_reply("\"done\"");
  fclose(requests);
  fclose(replies);
  waitpid(launcher, NULL, 0);
}

int main(int argc, char** argv) { time_repeatedly(argc, argv, run); }
