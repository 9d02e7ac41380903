// Hardware counters for a machine that has none, through LD_PRELOAD. A hardware event is opened as
// task-clock, and reading it gives what the file named by PMU_READING holds: the count, the time enabled and
// the time running. With PMU_USER_MODE_ONLY set, kernel mode is refused, as at perf_event_paranoid 2.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kDescriptors = 4096 };
static char is_hardware[kDescriptors];

long syscall(long number, ...) {
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  long with[6];
  va_list list;
  va_start(list, number);
  for (int index = 0; index < 6; index++) with[index] = va_arg(list, long);
  va_end(list);
  if (number != SYS_perf_event_open)
    return real(number, with[0], with[1], with[2], with[3], with[4], with[5]);

  struct perf_event_attr event = *(struct perf_event_attr*)with[0];
  if (getenv("PMU_USER_MODE_ONLY") && !event.exclude_kernel) {
    errno = EACCES;
    return -1;
  }
  char was_hardware = event.type == PERF_TYPE_HARDWARE;
  if (was_hardware) {
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_TASK_CLOCK;
  }
  long fd = real(number, &event, with[1], with[2], with[3], with[4]);
  if (fd >= 0 && fd < kDescriptors) is_hardware[fd] = was_hardware;
  return fd;
}

int close(int fd) {
  int (*real)(int) = dlsym(RTLD_NEXT, "close");
  if (fd >= 0 && fd < kDescriptors) is_hardware[fd] = 0;
  return real(fd);
}

ssize_t read(int fd, void* buffer, size_t size) {
  ssize_t (*real)(int, void*, size_t) = dlsym(RTLD_NEXT, "read");
  ssize_t length = real(fd, buffer, size);
  if (length <= 0 || fd >= kDescriptors || !is_hardware[fd]) return length;
  struct {
    unsigned long long members, enabled, running, counts[];
  }* group = buffer;
  unsigned long long count;
  FILE* file = fopen(getenv("PMU_READING"), "re");
  if (!file || fscanf(file, "%llu %llu %llu", &count, &group->enabled, &group->running) != 3) abort();
  fclose(file);
  for (unsigned member = 0; member < group->members; member++) group->counts[member] = count;
  return length;
}

// What _FORTIFY_SOURCE makes of a call to read.
ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  if (size > room) abort();
  return read(fd, buffer, size);
}
