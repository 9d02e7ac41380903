// Preloaded into a process under soak. It fills the disk and hangs reads on request, and counts each fault
// that bites.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

// faults.js has the same order.
enum { NONE, NO_DESCRIPTORS, FULL_DISK, HUNG_READS, KINDS };
enum { ONE_WRITE_IN = 3, ONE_READ_IN = 50 };

// The file SOAK_SWITCHES: the fault that is on, then how often each has bitten.
static atomic_int unmapped[KINDS], *switches = unmapped;
static const char* disk;

#define REAL(name)               \
  static __typeof__(name)* real; \
  if (!real) real = dlsym(RTLD_NEXT, #name)

__attribute__((constructor)) static void attach(void) {
  int file = open(getenv("SOAK_SWITCHES"), O_RDWR);
  void* shared = mmap(NULL, sizeof unmapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) abort();
  close(file);
  disk = getenv("SOAK_DISK");
  switches = shared;
  unsetenv("LD_PRELOAD");
}

// Only some calls fail, so that an operation is cut short at any of its steps.
static int is_full(const char* path) {
  if (strncmp(path, disk, strlen(disk)) != 0 || random() % ONE_WRITE_IN != 0) return 0;
  switches[FULL_DISK]++;
  errno = ENOSPC;
  return 1;
}

ssize_t write(int fd, const void* bytes, size_t count) {
  REAL(write);
  if (switches[0] == FULL_DISK) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && is_full(path)) return -1;
  }
  return real(fd, bytes, count);
}

int mkdir(const char* path, mode_t mode) {
  REAL(mkdir);
  return switches[0] == FULL_DISK && access(path, F_OK) != 0 && is_full(path) ? -1 : real(path, mode);
}

// The kernel gives EMFILE itself, since faults.js lowers the limit.
int open64(const char* path, int flags, ...) {
  REAL(open64);
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  int fd = real(path, flags, mode);
  if (fd < 0 && errno == EMFILE) switches[NO_DESCRIPTORS]++;
  return fd;
}

// The addon reads /proc and cgroups with pread, on threads that it names.
ssize_t pread64(int fd, void* bytes, size_t count, off64_t offset) {
  REAL(pread64);
  char thread[16] = "";
  if (switches[0] == HUNG_READS && random() % ONE_READ_IN == 0) prctl(PR_GET_NAME, thread);
  if (strncmp(thread, "isometer-", 9) == 0) {
    switches[HUNG_READS]++;
    while (switches[0] == HUNG_READS) usleep(20000);
  }
  return real(fd, bytes, count, offset);
}
