// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The programs' view of the kernel.
//
// They attach to raw tracepoints and treat kernel addresses as numbers, so the verifier has no types to look
// up. Loading them then costs in proportion to their length, and every run that uses them pays it.
#pragma once

#include "../abi.h"

#define INLINE static inline __attribute__((always_inline))
// Marks the one function of a file that the kernel calls.
#define PROGRAM __attribute__((section("program")))

// An address in the kernel, which the verifier takes for a number.
typedef uint64_t Address;

// The helpers of bpf-helpers(7), by their numbers.
static void* (*const map_lookup_elem)(void* map, const void* key) = (void*)1;
static long (*const map_update_elem)(void* map, const void* key, const void* value,
                                     uint64_t flags) = (void*)2;
static long (*const map_delete_elem)(void* map, const void* key) = (void*)3;
static uint64_t (*const ktime_get_ns)(void) = (void*)5;
static Address (*const get_current_task)(void) = (void*)35;
static long (*const probe_read_user)(void* to, uint32_t size, Address from) = (void*)112;
static long (*const probe_read_kernel)(void* to, uint32_t size, Address from) = (void*)113;
static long (*const probe_read_kernel_str)(void* to, uint32_t size, Address from) = (void*)115;
static long (*const ringbuf_output)(void* ring, const void* record, uint64_t size,
                                    uint64_t flags) = (void*)130;
static void* (*const ringbuf_reserve)(void* ring, uint64_t size, uint64_t flags) = (void*)131;
static void (*const ringbuf_submit)(void* record, uint64_t flags) = (void*)132;
static uint64_t (*const ringbuf_query)(void* ring, uint64_t what) = (void*)134;
static long (*const loop)(uint32_t count, void* step, void* context, uint64_t flags) = (void*)181;

enum { BPF_NOEXIST = 1, BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2, BPF_RB_AVAIL_DATA = 0 };
enum { ESRCH = 3, EEXIST = 17 };
enum { PF_EXITING = 0x4, PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000, SIGNAL_GROUP_EXIT = 0x4 };

// What a step of `loop` returns.
enum { kContinue, kBreak };

// Placeholders are written in assembly, or the compiler would fold them into other constants.
#define WITH_OFFSET(operator, base, field)                                        \
  ({                                                                              \
    Address address_ = (base);                                                    \
    asm("%0 " operator" %1" : "+r"(address_) : "i"(kFieldPlaceholder + (field))); \
    address_;                                                                     \
  })
#define ADDRESS_OF(base, field) WITH_OFFSET("+=", base, field)
#define CONTAINER_OF(address, field) WITH_OFFSET("-=", address, field)
#define OFFSET(field) ADDRESS_OF(0, field)

#define POINTER(type, placeholder)                                              \
  ({                                                                            \
    type pointer_;                                                              \
    asm volatile("%0 = %1 ll" : "=r"(pointer_) : "i"((uint64_t)(placeholder))); \
    pointer_;                                                                   \
  })
#define MAP(map) POINTER(void*, kMapPlaceholder + map)
#define SHARED POINTER(struct Shared*, kValuePlaceholder + kSharedMap)

// Room for large variables, which the verifier would track word by word if they were on the stack. The kernel
// never runs a program twice at once on a CPU.
INLINE void* scratch(uint32_t user) { return map_lookup_elem(MAP(kScratchMap), &user); }

// Reads 8 bytes, or gives 0 for a bad address. The loader supplies it, in the fastest form that the kernel
// has.
static uint64_t (*const read_word)(Address from) = (void*)kReadWordPlaceholder;

#define READ64(base, field) read_word(ADDRESS_OF(base, field))
#define READ32(base, field) ((uint32_t)READ64(base, field))

// Keeps the CPU from moving a read across it, as arm64 otherwise may.
INLINE void fence(void) {
  uint64_t word = 0;
  asm volatile("" : : "r"(&word) : "memory");
  __sync_lock_test_and_set(&word, 0);
}

// For a value that another CPU writes.
#define ONCE(value) (*(volatile typeof(value)*)&(value))

// Keeps the compiler from dropping a check of bounds that the verifier needs.
#define OPAQUE(value) asm volatile("" : "+r"(value))

// Zeroes what a step of `loop` will change, without the verifier knowing that it is zero. Before Linux 6.7 it
// checks only the first step, and removes the branches which that one cannot take.
#define CLEAR(value)                                                    \
  ({                                                                    \
    _Static_assert(sizeof(value) <= sizeof SHARED->zeros, "too large"); \
    probe_read_kernel(&(value), sizeof(value), (Address)SHARED->zeros); \
  })

// It has no branch, which would double the paths that the verifier follows.
INLINE int64_t not_below_zero(int64_t value) {
  int64_t sign = value >> 63;
  OPAQUE(sign);
  return value & ~sign;
}

INLINE int64_t larger(int64_t a, int64_t b) { return a + not_below_zero(b - a); }
