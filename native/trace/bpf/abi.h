// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the BPF programs, which are C, and the feed, which is C++, agree on.
#pragma once

#ifdef __cplusplus
#include <cstdint>
namespace isometer::bpf {
#else
#include <stdbool.h>
#include <stdint.h>
#endif

// The kernel's fields that the programs read: a name, the path to look up in BTF, and the size in bytes that
// the programs take it to have. A size of 0 is not checked. "|" separates the paths of different kernels.
#define FIELDS(X)                                                               \
  X(kTaskFlags, "task_struct.flags", 4)                                         \
  X(kTaskRuntime, "task_struct.se.sum_exec_runtime", 8)                         \
  X(kTaskMm, "task_struct.mm", 8)                                               \
  X(kTaskExitCode, "task_struct.exit_code", 4)                                  \
  X(kTaskStart, "task_struct.start_time", 8)                                    \
  X(kTaskParent, "task_struct.real_parent", 8)                                  \
  X(kTaskLeader, "task_struct.group_leader", 8)                                 \
  X(kTaskPid, "task_struct.thread_pid", 8)                                      \
  X(kTaskPidLink, "task_struct.pid_links[0]", 16)                               \
  X(kTaskThreadNode, "task_struct.thread_node.next", 8)                         \
  X(kTaskUserTime, "task_struct.utime", 8)                                      \
  X(kTaskSystemTime, "task_struct.stime", 8)                                    \
  X(kTaskMinorFaults, "task_struct.min_flt", 8)                                 \
  X(kTaskMajorFaults, "task_struct.maj_flt", 8)                                 \
  X(kTaskReadBytes, "task_struct.ioac.read_bytes", 8)                           \
  X(kTaskWriteBytes, "task_struct.ioac.write_bytes", 8)                         \
  X(kTaskCred, "task_struct.real_cred", 8)                                      \
  X(kTaskName, "task_struct.comm", 0)                                           \
  X(kTaskSignal, "task_struct.signal", 8)                                       \
  X(kTaskSighand, "task_struct.sighand", 8)                                     \
  X(kSignalLive, "signal_struct.live", 4)                                       \
  X(kSignalThreads, "signal_struct.nr_threads", 4)                              \
  X(kSignalThreadHead, "signal_struct.thread_head.next", 8)                     \
  X(kSignalFlags, "signal_struct.flags", 4)                                     \
  X(kSignalExitCode, "signal_struct.group_exit_code", 4)                        \
  X(kSignalPid, "signal_struct.pids[1]", 8)                                     \
  X(kSignalSequence, "signal_struct.stats_lock.seqcount.seqcount.sequence", 4)  \
  X(kSignalRuntime, "signal_struct.sum_sched_runtime", 8)                       \
  X(kSignalUserTime, "signal_struct.utime", 8)                                  \
  X(kSignalSystemTime, "signal_struct.stime", 8)                                \
  X(kSignalMinorFaults, "signal_struct.min_flt", 8)                             \
  X(kSignalMajorFaults, "signal_struct.maj_flt", 8)                             \
  X(kSignalReadBytes, "signal_struct.ioac.read_bytes", 8)                       \
  X(kSignalWriteBytes, "signal_struct.ioac.write_bytes", 8)                     \
  X(kSignalReapedUserTime, "signal_struct.cutime", 8)                           \
  X(kSignalReapedSystemTime, "signal_struct.cstime", 8)                         \
  X(kSignalReapedMinorFaults, "signal_struct.cmin_flt", 8)                      \
  X(kSignalReapedMajorFaults, "signal_struct.cmaj_flt", 8)                      \
  X(kSignalPeak, "signal_struct.maxrss", 8)                                     \
  X(kMmPeak, "mm_struct.hiwater_rss", 8)                                        \
  X(kMmFilePages, "mm_struct.rss_stat[0].count|mm_struct.rss_stat.count[0]", 8) \
  X(kMmAnonPages, "mm_struct.rss_stat[1].count|mm_struct.rss_stat.count[1]", 8) \
  X(kMmShmPages, "mm_struct.rss_stat[3].count|mm_struct.rss_stat.count[3]", 8)  \
  X(kMmArgumentsStart, "mm_struct.arg_start", 8)                                \
  X(kMmArgumentsEnd, "mm_struct.arg_end", 8)                                    \
  X(kMmEnvironmentEnd, "mm_struct.env_end", 8)                                  \
  X(kCredUser, "cred.euid", 4)                                                  \
  X(kPidLevel, "pid.level", 4)                                                  \
  X(kPidTask, "pid.tasks[0].first", 8)                                          \
  X(kPidNumber, "pid.numbers[0].nr", 4)                                         \
  X(kPidNextNumber, "pid.numbers[1].nr", 4)                                     \
  X(kPidNamespace, "pid.numbers[0].ns", 8)                                      \
  X(kNamespacePids, "pid_namespace.idr.idr_rt.xa_head", 8)                      \
  X(kNodeShift, "xa_node.shift", 1)                                             \
  X(kNodeSlots, "xa_node.slots", 512)

// Fields of one bit, whose offsets are in bits.
#define BIT_FIELDS(X) X(kTaskInExec, "task_struct.in_execve", 0)

#define FIELD_NAME(name, path, size) name,
enum Field { FIELDS(FIELD_NAME) BIT_FIELDS(FIELD_NAME) kFieldCount };
#undef FIELD_NAME

enum Map { kSharedMap, kProcessMap, kThreadMap, kRingMap, kScratchMap, kMapCount };

// kScratchMap has this much room on each CPU for each of these programs.
enum { kScratchBytes = 512 };
enum ScratchUser { kExitScratch, kReadScratch, kScratchUserCount };

// A constant in a program is a placeholder if it is one of these plus a Field or a Map. The loader puts in
// the field's offset, the map, or the address of the map's only value. A call of kReadWordPlaceholder goes to
// a function that the loader adds.
enum Placeholder {
  kFieldPlaceholder = 0x150e7000,
  kMapPlaceholder = 0x150e7100,
  kValuePlaceholder = 0x150e7200,
  kReadWordPlaceholder = 0x150e7300,
};

// The kernel addresses in these structures are only ever read in ways that survive a bad address.

// The key of a process. Neither part changes when a thread calls exec and takes the main thread's place.
struct Key {
  uint64_t signal;
  // The kernel uses an address again, but never for a process that began at the same moment.
  uint64_t start_ns;
};

struct Identity {
  struct Key key;
  int64_t pid;
};

// The value of kProcessMap, from a process's fork until its release.
struct Process {
  struct Identity identity;
  // signal->maxrss after its first exec, which may be its parent's memory. It is -1 until then.
  int64_t inherited_peak_pages;
  // Until it exits, the peak of the programs that it ran before this one. Then its whole peak, or 0 if
  // unknown.
  int64_t peak_pages;
  // The I/O of the threads that have exited. The kernel mixes that with its reaped children's.
  uint64_t exited_read_bytes;
  uint64_t exited_write_bytes;
  uint64_t has_exited;
  // It began in its parent's address space, as after vfork.
  uint64_t borrowed_memory;
};

// The value of kThreadMap, by task: what an exiting thread has added to its Process.
struct ExitedThread {
  // Tells it from an earlier task at the same address.
  uint64_t start_ns;
  uint64_t read_bytes;
  uint64_t write_bytes;
};

// As ProcessUse, but with the peak in pages, and 0 for a peak that is unknown.
struct Use {
  int64_t cpu_ns, user_ns, system_ns, minor_faults, major_faults, read_bytes, write_bytes, peak_pages;
  int64_t reaped_user_ns, reaped_system_ns, reaped_minor_faults, reaped_major_faults;
  int64_t reaped_read_bytes, reaped_write_bytes;
};

enum RecordKind { kForkRecord, kExecRecord, kRenameRecord, kExitRecord, kReleaseRecord };

enum RecordFlag {
  kArgumentsCut = 1,
  // The arguments are one string that has overrun their place, and end at the first zero byte.
  kArgumentsAreTitle = 2,
  kUseUnknown = 4,
};

enum { kArgumentLimit = 16384 };

// How every record in the ring begins. The arguments come last, after the whole of an EndRecord.
struct Record {
  uint64_t time_ns;
  struct Identity identity;
  uint32_t kind;
  uint32_t flags;
  int32_t parent;
  uint32_t uid;
  uint32_t wait_status;
  uint32_t argument_bytes;
  char name[16];
};

// For an exit or a release.
struct EndRecord {
  struct Record record;
  struct Use use;
};

// What is enough to tell that a process has not run since it was last read.
struct Slot {
  struct Identity identity;
  // The main thread, or 0 to read the process whether it has run or not.
  uint64_t leader;
  // The sum over the kernel's list of its threads, and the length of that list.
  uint64_t runtime_ns;
  uint64_t tasks;
};

enum Outcome {
  kRead,
  kGone,
  // Its counters changed as they were read, or its main thread was being replaced.
  kUnsettled,
};

struct Reading {
  uint32_t slot_index;
  uint32_t outcome;
  int32_t parent;
  uint32_t uid;
  int64_t threads;
  int64_t rss_pages;
  // The slot's new values.
  uint64_t leader, runtime_ns, tasks;
  struct Use use;
};

// One run of the program that reads is bounded by these, because the kernel may not preempt it.
enum { kSlotsPerRun = 1024, kReadingsPerRun = 256 };

// The only value of kSharedMap, which the feed maps into its own memory.
struct Shared {
  // Set before any program is attached.
  uint64_t follows_host;
  uint64_t reads_arguments;
  uint64_t wakeup_bytes;
  uint64_t pid_namespace;
  uint64_t pid_level;
  // How far our namespace's entry in a struct pid is from the initial namespace's.
  uint64_t pid_entry_bytes;
  uint64_t zeros[64];

  // Records that did not fit in the ring, and entries that did not fit in a map.
  uint64_t lost;

  // What the program that follows a process gives back.
  struct Identity followed;

  // The program that reads takes `slots`, and stops early if it fills `readings`.
  uint64_t reading_count;
  struct Slot slots[kSlotsPerRun];
  struct Reading readings[kReadingsPerRun];
};

#ifdef __cplusplus
}  // namespace isometer::bpf
#endif
