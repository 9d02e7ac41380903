// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Run by the feed with a number of slots: reads the processes among them that have run. Returns how many
// slots it got through.
//
// A slot's addresses may be those of a process that has been freed. That does no harm while they are only
// compared with what they held before.
#include "memory.h"
#include "process.h"
#include "use.h"

struct Walk {
  Address node;
  uint64_t runtime_ns;
};

static long add_runtime(uint64_t index, struct Walk* walk) {
  walk->runtime_ns += READ64(CONTAINER_OF(walk->node, kTaskThreadNode), kTaskRuntime);
  walk->node = read_word(walk->node);
  return kContinue;
}

INLINE bool has_slept(const struct Slot* slot) {
  if (!slot->leader) return false;
  // A lone thread cannot start another without running.
  if (slot->tasks == 1) return READ64(slot->leader, kTaskRuntime) == slot->runtime_ns;
  Address head = ADDRESS_OF(slot->identity.key.signal, kSignalThreadHead);
  struct Walk walk;
  CLEAR(walk);
  walk.node = read_word(head);
  loop(slot->tasks, add_runtime, &walk, 0);
  return walk.node == head && walk.runtime_ns == slot->runtime_ns;
}

INLINE enum Outcome read_process(const struct Identity* identity, struct Reading* reading) {
  struct Process* process = map_lookup_elem(MAP(kProcessMap), &identity->key);
  if (!process) return kGone;
  // It may have been freed although it is in the map, so its list of threads is not trusted before this
  // check.
  Address signal = identity->key.signal, first = READ64(signal, kSignalThreadHead);
  if (first == ADDRESS_OF(signal, kSignalThreadHead)) return kGone;
  Address leader = READ64(CONTAINER_OF(first, kTaskThreadNode), kTaskLeader);
  struct Key key = key_of(leader);
  if (key.signal != signal || key.start_ns != identity->key.start_ns) return kGone;

  int64_t inherited_peak = ONCE(process->inherited_peak_pages);
  struct Tally* tally = scratch(kReadScratch);
  if (!tally) return kUnsettled;
  tally_use(process, tally);
  if (!tally->is_settled) return kUnsettled;
  reading->use = tally->use;
  reading->leader = leader;
  reading->runtime_ns = tally->listed_runtime_ns;
  reading->tasks = tally->tasks;
  reading->threads = READ32(signal, kSignalLive);
  reading->uid = user_of(leader);
  reading->parent = parent_of(leader);
  int64_t resident = tally->mm ? resident_pages(tally->mm) : 0;
  reading->rss_pages = resident;
  int64_t peak = own_peak(process, inherited_peak, tally->mm, resident);
  reading->use.peak_pages = ONCE(process->has_exited) ? process->peak_pages : peak;
  // It may have been reaped meanwhile, or another thread may have taken the main thread's place.
  return READ64(leader, kTaskSighand) ? kRead : kUnsettled;
}

static long read_slot(uint64_t index, void* unused) {
  struct Shared* shared = SHARED;
  uint64_t count = shared->reading_count;
  OPAQUE(index);
  OPAQUE(count);
  if (index >= kSlotsPerRun || count >= kReadingsPerRun) return kBreak;
  const struct Slot* slot = &shared->slots[index];
  if (has_slept(slot)) return kContinue;
  struct Reading* reading = &shared->readings[count];
  reading->slot_index = index;
  shared->reading_count = count + 1;
  reading->outcome = read_process(&slot->identity, reading);
  return count + 1 < kReadingsPerRun ? kContinue : kBreak;
}

PROGRAM int read(uint64_t* arguments) {
  SHARED->reading_count = 0;
  return loop(arguments[0], read_slot, 0, 0);
}
