// actor STEP...: acts out a process tree. Each process or thread runs its steps in order, then ends.
//   fork [ STEP... ]     thread [ STEP... ]     repeat N [ STEP... ]
//   burn MS        spin for that much CPU time          hold MIB     touch that much memory
//   write PATH MIB write and sync a file                name HEX     set the name to these bytes
//   say            print the pid                        cue          wait for a byte on stdin
//   reap           wait for every child                 stay         sleep until stdin is closed
//   subreaper      adopt orphans                        no-zombies   ignore SIGCHLD
//   end-thread     end only this thread                 user UID     become that user
//   vfork [ STEP... ]    clone-vm [ STEP... ]   a child in the same address space, which only vfork waits for
//   exec STEP...   run the remaining steps in a new program
//   call MS        the same as burn, in system calls    nap MS       sleep that long
//   join           wait for the last thread started     next-pid PID have the next thread or child get that
//   id
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void check(int succeeded, const char* what) {
  if (succeeded) return;
  perror(what);
  _exit(1);
}

static double cpu_ms(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1e3 + used.tv_nsec / 1e6;
}

static void burn(double ms) {
  for (double goal = cpu_ms() + ms; cpu_ms() < goal;) {
    for (volatile int spin = 0; spin < 20000; spin++) continue;
  }
}

static void call(double ms) {
  for (double goal = cpu_ms() + ms; cpu_ms() < goal;) continue;
}

static void set_next_pid(int pid) {
  // A thread holds its id for a moment after it has been joined.
  do {
    usleep(2000);
  } while (getsid(pid) >= 0);
  int file = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
  check(file >= 0 && dprintf(file, "%d", pid - 1) > 0 && close(file) == 0, "ns_last_pid");
}

static char* hold(size_t bytes) {
  char* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(memory != MAP_FAILED, "mmap");
  return memset(memory, 1, bytes);
}

static void write_file(const char* path, size_t bytes) {
  int file = open(path, O_WRONLY | O_CREAT | O_DIRECT, 0600);
  check(file >= 0 && write(file, hold(bytes), bytes) == (ssize_t)bytes && fsync(file) == 0, path);
}

static void set_name(const char* hex) {
  unsigned char name[16] = {0};
  for (int index = 0; index < 15 && sscanf(hex + 2 * index, "%2hhx", &name[index]) == 1; index++) continue;
  prctl(PR_SET_NAME, name);
}

static char** end_of_block(char** step) {
  for (int depth = 0;; step++) {
    depth += (strcmp(*step, "[") == 0) - (strcmp(*step, "]") == 0);
    if (depth == 0) return step;
  }
}

static void* act(void* steps);

static int act_in_clone(void* steps) { _exit(act(steps) != NULL); }

static void clone_vm(char** steps, int flags) {
  enum { kStackBytes = 1 << 16 };
  check(clone(act_in_clone, hold(kStackBytes) + kStackBytes, CLONE_VM | SIGCHLD | flags, steps) > 0, "clone");
}

static void* act(void* steps) {
  pthread_t thread = 0;
  for (char** step = steps; *step && strcmp(*step, "]") != 0; step++) {
    const char* verb = *step;
    char byte;
    if (strcmp(verb, "fork") == 0) {
      pid_t child = fork();
      check(child >= 0, "fork");
      if (child == 0) _exit(act(step + 2) != NULL);
      step = end_of_block(step + 1);
    } else if (strcmp(verb, "vfork") == 0 || strcmp(verb, "clone-vm") == 0) {
      clone_vm(step + 2, *verb == 'v' ? CLONE_VFORK : 0);
      step = end_of_block(step + 1);
    } else if (strcmp(verb, "exec") == 0) {
      check(execv("/proc/thread-self/exe", step) == 0, "exec");
    } else if (strcmp(verb, "thread") == 0) {
      check(pthread_create(&thread, NULL, act, step + 2) == 0, "pthread_create");
      step = end_of_block(step + 1);
    } else if (strcmp(verb, "repeat") == 0) {
      for (int round = atoi(step[1]); round > 0; round--) act(step + 3);
      step = end_of_block(step + 2);
    } else if (strcmp(verb, "burn") == 0) {
      burn(atof(*++step));
    } else if (strcmp(verb, "call") == 0) {
      call(atof(*++step));
    } else if (strcmp(verb, "nap") == 0) {
      usleep(atoi(*++step) * 1000);
    } else if (strcmp(verb, "join") == 0) {
      check(thread && pthread_join(thread, NULL) == 0, "pthread_join");
    } else if (strcmp(verb, "next-pid") == 0) {
      set_next_pid(atoi(*++step));
    } else if (strcmp(verb, "hold") == 0) {
      hold(atol(*++step) << 20);
    } else if (strcmp(verb, "write") == 0) {
      write_file(step[1], atol(step[2]) << 20);
      step += 2;
    } else if (strcmp(verb, "name") == 0) {
      set_name(*++step);
    } else if (strcmp(verb, "say") == 0) {
      dprintf(1, "%d\n", getpid());
    } else if (strcmp(verb, "cue") == 0) {
      if (read(0, &byte, 1) != 1) _exit(0);
    } else if (strcmp(verb, "reap") == 0) {
      while (wait(NULL) > 0) continue;
    } else if (strcmp(verb, "stay") == 0) {
      poll(&(struct pollfd){.fd = 0, .events = POLLRDHUP}, 1, -1);
    } else if (strcmp(verb, "subreaper") == 0) {
      prctl(PR_SET_CHILD_SUBREAPER, 1);
    } else if (strcmp(verb, "no-zombies") == 0) {
      signal(SIGCHLD, SIG_IGN);
    } else if (strcmp(verb, "end-thread") == 0) {
      pthread_exit(NULL);
    } else {
      check(strcmp(verb, "user") == 0 && setuid(atoi(*++step)) == 0, verb);
    }
  }
  return NULL;
}

int main(int argc, char** argv) { return argc < 2 || act(argv + 1) != NULL; }
