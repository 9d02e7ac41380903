// bare-sampler INTERVAL_MS WARM_TICKS TICKS MODE ARGUMENT...: only the system calls of a sampler, on absolute
// deadlines. Prints the CPU milliseconds for each tick taken, and the ticks taken. The modes are:
//   clocks PID       the CPU clock of that process and of each child
//   tree PID         the clock, stat and children of each
//   files PATH...    those files
//   counters DIR...  four software counters in each of those cgroups
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kMost = 1 << 17 };
static int files[kMost], file_count, groups[kMost], group_count, clock_count;
static clockid_t clocks[kMost];

static int check(int result, const char* what) {
  if (result >= 0) return result;
  perror(what);
  exit(1);
}

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  check(clock_gettime(clock, &now), "clock_gettime");
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void add_file(const char* path) { files[file_count++] = check(open(path, O_RDONLY), path); }

static void add_process(int pid, int with_files) {
  char path[64];
  clock_getcpuclockid(pid, &clocks[clock_count++]);
  if (!with_files) return;
  sprintf(path, "/proc/%d/stat", pid);
  add_file(path);
  sprintf(path, "/proc/%d/task/%d/children", pid, pid);
  add_file(path);
}

static void add_tree(int root, int with_files) {
  char path[64];
  add_process(root, with_files);
  sprintf(path, "/proc/%d/task/%d/children", root, root);
  FILE* children = fopen(path, "r");
  for (int pid; children && fscanf(children, "%d", &pid) == 1;) add_process(pid, with_files);
}

static void add_counters(const char* cgroup) {
  static const int events[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                               PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS};
  int directory = check(open(cgroup, O_RDONLY), cgroup);
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
    int leader = -1;
    for (int event = 0; event < 4; event++) {
      struct perf_event_attr attributes = {
          .size = sizeof attributes,
          .type = PERF_TYPE_SOFTWARE,
          .config = events[event],
          .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
      int fd = syscall(SYS_perf_event_open, &attributes, directory, cpu, leader, PERF_FLAG_PID_CGROUP);
      check(fd, "perf_event_open");
      if (leader < 0) leader = groups[group_count++] = fd;
    }
  }
  close(directory);
}

static void sample(void) {
  static char text[1 << 16];
  for (int index = 0; index < clock_count; index++) read_clock(clocks[index]);
  for (int index = 0; index < group_count; index++) check(read(groups[index], text, sizeof text), "read");
  for (int index = 0; index < file_count; index++) {
    for (int at = 0, length = 4096; length > 4000; at += length) {
      length = check(pread(files[index], text, sizeof text, at), "pread");
    }
  }
}

int main(int argc, char** argv) {
  if (argc < 6) return 2;
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const char* mode = argv[4];
  for (char** argument = argv + 5; *argument; argument++) {
    if (strcmp(mode, "files") == 0) {
      add_file(*argument);
    } else if (strcmp(mode, "counters") == 0) {
      add_counters(*argument);
    } else {
      add_tree(atoi(*argument), strcmp(mode, "tree") == 0);
    }
  }

  int64_t interval = atof(argv[1]) * 1e6, warm = atoi(argv[2]), end = warm + atoi(argv[3]);
  int64_t start = read_clock(CLOCK_MONOTONIC), cpu_before = 0, taken = 0;
  for (int64_t tick = 0; tick < end; tick++) {
    int64_t due = start + tick * interval;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / 1000000000, due % 1000000000},
                    NULL);
    tick = (read_clock(CLOCK_MONOTONIC) - start) / interval;
    sample();
    if (cpu_before) taken++;
    if (!cpu_before && tick >= warm - 1) cpu_before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  }
  printf("%f %lld\n", (read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_before) / 1e6 / taken, (long long)taken);
  return 0;
}
