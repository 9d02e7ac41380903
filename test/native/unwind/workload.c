// Call chains for the unwinder's tests, which step through them one instruction at a time. It is built with
// -O2 -fomit-frame-pointer. `traced` writes out what backtrace() finds, traps, and runs the named scenario.
#define _GNU_SOURCE
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static
// It keeps a value alive, and the call before it from becoming a jump.
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

// On arm64 a frame pointer does not give the caller's stack pointer. The caller needs a frame record, as
// compilers give it by default.
#if defined(__aarch64__)
#define CALLS_WITHOUT_CFI __attribute__((optimize("no-omit-frame-pointer"))) FUNCTION
#else
#define CALLS_WITHOUT_CFI FUNCTION
#endif

typedef void Callback(void);
#pragma GCC visibility push(hidden)
void frameless(void), saves_registers(Callback*), with_frame_pointer(Callback*);
extern const char with_frame_pointer_end[];
#pragma GCC visibility pop

// None of these has call frame information.
__asm__(
    ".text\n"
#if defined(__x86_64__)
#define TRAP "int3"
    "frameless: mov $2, %ecx\n"
    "1: movabs $0xc3c3c3c3c3c3c3c3, %rax; pshufd $0xc3, %xmm0, %xmm1; testw $0xc3c3, %ax\n"
    "  lea 0xc3(%rax,%rcx,8), %rdx; dec %ecx; jnz 1b; ret\n"
    "saves_registers: push %rbp; push %rbx; sub $24, %rsp; xor %ebp, %ebp; xor %ebx, %ebx\n"
    "  mov %rdi, 8(%rsp); add $24, %rsp; pop %rbx; pop %rbp; jmp *%rdi\n"
    "with_frame_pointer: push %rbp; mov %rsp, %rbp; push %rdi; push %rdi; call *%rdi\n"
    "  mov %rbp, %rsp; pop %rbp; ret\n"
#else
#define TRAP "brk #0"
    "frameless: mov x1, #2\n"
    "1: subs x1, x1, #1; b.ne 1b; ret\n"
    "saves_registers: stp x19, x20, [sp, #-32]!; mov x19, #0; ldp x19, x20, [sp], #32; br x0\n"
    "with_frame_pointer: stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret\n"
#endif
    "with_frame_pointer_end:");

static volatile int three = 3;

FUNCTION void leaf(void) { USE(three); }

FUNCTION void recurse(int depth) {
  if (depth > 0) recurse(depth - 1);
  USE(depth);
}

FUNCTION int with_two_exits(int a, int b, int c) {
  leaf();
  if (__builtin_expect(a == 3, 1)) return b + c;
  recurse(b);
  return a * c + three;
}

FUNCTION void with_alloca(Callback* callback) {
  char* bytes = alloca(three * 100);
  callback();
  USE(bytes);
}

// On x86-64 GCC finds the CFA of such a function through an expression.
FUNCTION void with_aligned_stack(void) {
  _Alignas(128) char aligned[128];
  char* bytes = alloca(three);
  with_alloca(leaf);
  USE(aligned);
  USE(bytes);
}

FUNCTION int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

FUNCTION void calls(void) {
  recurse(three);
  USE(with_two_exits(3, 1, 2) + with_two_exits(2, 1, 2));
  with_aligned_stack();
  int values[] = {3, 1, 2};
  qsort(values, 3, sizeof *values, compare);
}

FUNCTION void vdso(void) {
  struct timespec resolution;
  USE(clock_getres(CLOCK_MONOTONIC, &resolution));
}

FUNCTION void handler(int number) { recurse(number == SIGUSR1); }
FUNCTION void raise_signal(void) { USE(kill(getpid(), SIGUSR1)); }

CALLS_WITHOUT_CFI void calls_assembly(void) {
  frameless();
  saves_registers(leaf);
  with_frame_pointer(leaf);
  USE(three);
}

// The outer call needs the frame pointer that the assembly saves.
FUNCTION void assembly(void) {
  calls_assembly();
  with_alloca(calls_assembly);
}

static void (*generated)(Callback*);
CALLS_WITHOUT_CFI void inner_jit(void) {
  generated(leaf);
  USE(three);
}
CALLS_WITHOUT_CFI void jit(void) {
  generated(inner_jit);
  USE(three);
}

FUNCTION void many_frames(void) { recurse(1100); }

FUNCTION void large_frame(void) {
  char bytes[100000];
  leaf();
  USE(bytes);
}

static Callback* scenario;

FUNCTION void* traced(void* unused) {
  void* frames[64];
  int count = backtrace(frames, 64);
  if (write(STDOUT_FILENO, frames + 1, (count - 1) * sizeof *frames) < 0) _exit(1);
  __asm__ volatile(TRAP);
  scenario();
  USE(frames);
  return unused;
}

// Its return address lies beyond the end of its caller.
__attribute__((noreturn)) FUNCTION void never_returns(void) {
  traced(NULL);
  _exit(0);
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    Callback* run;
  } scenarios[] = {{"calls", calls},
                   {"thread", calls},
                   {"vdso", vdso},
                   {"signal", raise_signal},
                   {"assembly", assembly},
                   {"sigaltstack", raise_signal},
                   {"jit", jit},
                   {"many-frames", many_frames},
                   {"large-frame", large_frame}};
  const char* name = arguments[count - 1];
  for (size_t index = 0; index < sizeof scenarios / sizeof *scenarios; index++) {
    if (strcmp(name, scenarios[index].name) == 0) scenario = scenarios[index].run;
  }

  static char other_stack[65536];
  if (strcmp(name, "sigaltstack") == 0) sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);

  char* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, with_frame_pointer, with_frame_pointer_end - (const char*)with_frame_pointer);
  __builtin___clear_cache(code, code + 4096);
  generated = (void (*)(Callback*))code;

  if (strcmp(name, "thread") != 0) never_returns();
  pthread_t thread;
  pthread_create(&thread, NULL, traced, NULL);
  return pthread_join(thread, NULL);
}
