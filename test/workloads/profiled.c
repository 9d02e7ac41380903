// profiled MODE MILLISECONDS [ARGUMENT...]: spends that much CPU time in functions whose names the tests
// know.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Each stays a function of its own, and the statement after its call keeps that from being a jump.
#define KEPT __attribute__((noinline, noclone, no_icf))
#define NO_TAIL_CALL __asm__ volatile("")

static double milliseconds;

static double used(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

KEPT void spin(double duration) {
  for (double end = used() + duration; used() < end;) {
    for (volatile int turn = 0; turn < 300000; turn++) continue;
  }
}

#define PATH(name)                  \
  KEPT void name(double duration) { \
    spin(duration);                 \
    NO_TAIL_CALL;                   \
  }
PATH(heavy)
PATH(light)
PATH(before_fork)
PATH(in_child)
PATH(in_thread)

KEPT void* thread_main(void* unused) {
  in_thread(milliseconds);
  return unused;
}

KEPT void on_signal(int number) {
  light(milliseconds + 0 * number);
  NO_TAIL_CALL;
}

KEPT void interrupted(void) {
  raise(SIGUSR1);
  NO_TAIL_CALL;
}

KEPT void reads_the_clock(void) {
  struct timespec now;
  for (double end = used() + milliseconds; used() < end;) {
    for (int turn = 0; turn < 10000; turn++) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}

KEPT void descend(int depth) {
  volatile char room[1024] = {0};
  depth > 0 ? descend(depth - 1) : spin(milliseconds);
  room[depth % sizeof room]++;
}

// The call is its last instruction, so the return address lies in whatever comes next.
KEPT __attribute__((noreturn)) void never_returns(void) {
  spin(milliseconds);
  _exit(0);
}
KEPT void ends_in_a_call(void) { never_returns(); }

KEPT void touch_pages(long count) {
  char* pages = mmap(0, count * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, count * getpagesize(), MADV_NOHUGEPAGE);
  for (long page = 0; page < count; page++) ((volatile char*)pages)[page * getpagesize()] = 1;
  munmap(pages, count * getpagesize());
}

// Copies a loop that counts its argument down into memory of no file, and names it as a JIT does. With
// `lost`, the loop keeps no frame, and nothing says where its caller is.
KEPT void run_jit(const char* name, char* code, int lost) {
#if defined(__x86_64__)
  const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
  const unsigned char bare[] = {0x55, 0x6a, 0x01, 0x6a, 0x01, 0x5d, 0x48,
                                0xff, 0xcf, 0x75, 0xfb, 0x58, 0x5d, 0xc3};
#else
  const unsigned framed[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
  const unsigned bare[] = {0xa9bf7bfd, 0xd280003d, 0xd280003e, 0xf1000400,
                           0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif
  lost ? memcpy(code, bare, sizeof bare) : memcpy(code, framed, sizeof framed);
  __builtin___clear_cache(code, code + 64);
  char path[64];
  sprintf(path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "a");
  fprintf(map, "%lx 40 %s\n", (unsigned long)code, name);
  fclose(map);
  for (double end = used() + milliseconds; used() < end;) ((void (*)(long))code)(1000000);
  // A name is looked up a moment after its sample.
  usleep(600000);
}

// Each thread does its work, and starts the next.
KEPT void* relay(void* unused) {
  pthread_t next;
  spin(milliseconds);
  pthread_create(&next, 0, relay, 0);
  pthread_detach(next);
  return unused;
}

static void* sleeper(void* unused) {
  pause();
  return unused;
}

static void* fault_and_exec(void* command) {
  touch_pages(20000);
  execvp(*(char**)command, command);
  return 0;
}

static void start_threads(int count, pthread_t* threads) {
  for (int index = 0; index < count; index++) pthread_create(&threads[index], 0, thread_main, 0);
}

static void wait_for_a_line(void) {
  puts("ready");
  fflush(stdout);
  getchar();
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const char* mode = argv[1];
  milliseconds = atof(argv[2]);
  pthread_t threads[256];
  if (!strcmp(mode, "split")) {
    for (int round = 0; round < 2; round++) {
      heavy(milliseconds * 3 / 8);
      light(milliseconds / 8);
    }
  } else if (!strcmp(mode, "shapes")) {
    signal(SIGUSR1, on_signal);
    interrupted();
    reads_the_clock();
    descend(30);
    ends_in_a_call();
  } else if (!strcmp(mode, "deep")) {
    descend(100);
  } else if (!strcmp(mode, "lives")) {
    before_fork(milliseconds);
    if (fork() == 0) {
      prctl(PR_SET_NAME, "renamed");
      in_child(milliseconds);
      execvp(argv[3], argv + 3);
    }
    wait(0);
  } else if (!strcmp(mode, "threads")) {
    start_threads(atoi(argv[3]), threads);
    for (int index = 0; index < atoi(argv[3]); index++) pthread_join(threads[index], 0);
  } else if (!strcmp(mode, "main-exits")) {
    start_threads(1, threads);
    puts("ready");
    fflush(stdout);
    pthread_exit(0);
  } else if (!strcmp(mode, "relays")) {
    // Attaching to the child's threads takes long enough for the parent's relays to move on.
    int is_child = fork() == 0;
    for (int index = 0; index < (is_child ? 400 : 2); index++)
      pthread_create(threads, 0, is_child ? sleeper : relay, 0);
    wait_for_a_line();
  } else if (!strcmp(mode, "thread-execs")) {
    pthread_create(threads, 0, fault_and_exec, argv + 3);
    pause();
  } else if (!strcmp(mode, "waits")) {
    wait_for_a_line();
    heavy(milliseconds);
    wait_for_a_line();
  } else if (!strcmp(mode, "faults")) {
    for (int round = 0; round < 100; round++) touch_pages(atol(argv[3]) / 100);
  } else if (!strcmp(mode, "jit")) {
    char* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%d\n", getpid());
    run_jit("first", code, 0);
    run_jit("second", code, 0);
    run_jit("frameless", code + 128, 1);
  } else {
    return 2;
  }
  return 0;
}
