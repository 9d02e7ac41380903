// known-events PAGES CALLS: a forked child faults that many pages in, then calls getppid that many times.
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (fork() > 0) {
    int status;
    return wait(&status) < 0 || status != 0;
  }
  size_t page = sysconf(_SC_PAGESIZE), size = atol(argv[1]) * page;
  volatile char* memory = mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  madvise((void*)memory, size + page, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < size; at += page) memory[at] = 1;
  for (long calls = atol(argv[2]); calls > 0; calls--) syscall(SYS_getppid);
  return 0;
}
