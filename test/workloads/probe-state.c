// probe-state FILE ARGUMENT...: writes to FILE all that it inherited, one fact to a line.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static FILE* out;

static void print_words(const char* kind, char** words) {
  for (; *words; words++) {
    fprintf(out, "%s ", kind);
    for (unsigned char* byte = (unsigned char*)*words; *byte; byte++) {
      fprintf(out, *byte < ' ' || *byte > '~' || *byte == '\\' ? "\\x%02x" : "%c", *byte);
    }
    fputc('\n', out);
  }
}

static void print_lines(const char* path, const char* const* starts) {
  FILE* file = fopen(path, "r");
  for (char line[4096]; file && fgets(line, sizeof line, file);) {
    for (const char* const* start = starts; *start; start++) {
      if (strncmp(line, *start, strlen(*start)) == 0) fprintf(out, "%s %s", strrchr(path, '/') + 1, line);
    }
  }
  if (file) fclose(file);
}

static void print_descriptors(void) {
  DIR* directory = opendir("/proc/self/fd");
  for (struct dirent* entry; (entry = readdir(directory));) {
    int fd = atoi(entry->d_name);
    char target[4096] = "";
    if (fd == dirfd(directory) || readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) < 0)
      continue;
    // An inode's number differs from one run to the next.
    if (strncmp(target, "pipe:", 5) == 0 || strncmp(target, "socket:", 7) == 0) *strchr(target, ':') = 0;
    fprintf(out, "fd %d %s flags %o\n", fd, target, fcntl(fd, F_GETFL));
  }
  closedir(directory);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  char* text;
  size_t length;
  out = open_memstream(&text, &length);
  print_descriptors();
  print_words("argument", argv + 2);
  print_words("variable", environ);
  print_words("directory", (char*[]){getcwd(NULL, 0), NULL});
  print_lines("/proc/self/status", (const char*[]){"Umask", "Uid", "Gid", "Groups", "SigPnd", "ShdPnd",
                                                   "SigBlk", "SigIgn", "SigCgt", "Cap", "NoNewPrivs",
                                                   "Seccomp", "THP", "Cpus_allowed:", "Mems_allowed:", NULL});
  print_lines("/proc/self/limits", (const char*[]){"Max", NULL});
  print_lines("/proc/self/oom_score_adj", (const char*[]){"", NULL});
  print_lines("/proc/self/coredump_filter", (const char*[]){"", NULL});
  fprintf(out, "group %d session %d\n", getpgrp(), getsid(0));
  fprintf(out, "nice %d policy %d io %ld\n", getpriority(PRIO_PROCESS, 0), sched_getscheduler(0),
          syscall(SYS_ioprio_get, 1, 0));
  fprintf(out, "personality %x timer slack %d dumpable %d\n", personality(0xffffffff),
          prctl(PR_GET_TIMERSLACK), prctl(PR_GET_DUMPABLE));
  fclose(out);
  umask(0);
  int fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644);
  return write(fd, text, length) != (ssize_t)length;
}
