// with-state SETTING... -- COMMAND...: execs a command with the state that the settings give, and no other
// variable or descriptor. A word of the command that starts with `hex:` is decoded.
//   ignore=HEX, block=HEX    sets of signals, as in /proc/PID/status
//   limit=RESOURCE,SOFT      at most the hard limit
//   open=FD,FLAGS,WHAT       a path, or `pipe` (both ends, at FD and FD + 1), `socket` or `eventfd`
//   close=FD, umask=MODE, nice=N, personality=N, env=HEX
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char* decode(const char* hex) {
  char* bytes = calloc(strlen(hex) / 2 + 1, 1);
  for (size_t at = 0; hex[2 * at]; at++) {
    bytes[at] = strtol((char[]){hex[2 * at], hex[2 * at + 1], 0}, NULL, 16);
  }
  return bytes;
}

// Out of the way of every number that a setting names.
static int set_aside(int fd) {
  int copy = fcntl(fd, F_DUPFD_CLOEXEC, 900);
  if (copy < 0) exit(2);
  close(fd);
  return copy;
}

static void open_as(int fd, int flags, const char* what) {
  int ends[2] = {-1, -1};
  if (strcmp(what, "pipe") == 0) {
    if (pipe2(ends, flags) != 0) exit(2);
    ends[1] = set_aside(ends[1]);
  } else if (strcmp(what, "socket") == 0) {
    ends[0] = socket(AF_UNIX, SOCK_STREAM | flags, 0);
  } else if (strcmp(what, "eventfd") == 0) {
    ends[0] = eventfd(0, flags);
  } else {
    ends[0] = open(what, O_RDWR | O_CREAT | O_APPEND | flags, 0600);
  }
  dup2(set_aside(ends[0]), fd);
  if (ends[1] >= 0) dup2(ends[1], fd + 1);
}

int main(int argc, char** argv) {
  char** variables = calloc(argc, sizeof *variables);
  char** next_variable = variables;
  for (int fd = 3; fd < 900; fd++) close(fd);
  for (argv++; *argv && strcmp(*argv, "--") != 0; argv++) {
    unsigned long long bits;
    int number, flags, length;
    struct rlimit limit;
    if (sscanf(*argv, "ignore=%llx", &bits) == 1) {
      for (int signal = 1; signal <= 64; signal++) {
        unsigned long action[4] = {(unsigned long)(bits >> (signal - 1) & 1 ? SIG_IGN : SIG_DFL)};
        syscall(SYS_rt_sigaction, signal, action, NULL, 8);
      }
    } else if (sscanf(*argv, "block=%llx", &bits) == 1) {
      syscall(SYS_rt_sigprocmask, SIG_SETMASK, &bits, NULL, 8);
    } else if (sscanf(*argv, "limit=%d,%llu", &number, &bits) == 2 && getrlimit(number, &limit) == 0) {
      limit.rlim_cur = bits < limit.rlim_max ? bits : limit.rlim_max;
      setrlimit(number, &limit);
    } else if (sscanf(*argv, "open=%d,%d,%n", &number, &flags, &length) == 2) {
      open_as(number, flags, *argv + length);
    } else if (sscanf(*argv, "close=%d", &number) == 1) {
      close(number);
    } else if (sscanf(*argv, "umask=%d", &number) == 1) {
      umask(number);
    } else if (sscanf(*argv, "nice=%d", &number) == 1) {
      setpriority(PRIO_PROCESS, 0, number);
    } else if (sscanf(*argv, "personality=%d", &number) == 1) {
      personality(number);
    } else if (strncmp(*argv, "env=", 4) == 0) {
      *next_variable++ = decode(*argv + 4);
    } else {
      return 2;
    }
  }
  if (!*argv++) return 2;
  for (char** word = argv; *word; word++) {
    if (strncmp(*word, "hex:", 4) == 0) *word = decode(*word + 4);
  }
  execve(argv[0], argv, variables);
  return 127;
}
