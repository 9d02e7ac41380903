import { CounterFlag, type CounterGroup } from '../native/perf.js';
import { type CoreType, EventType, type PerfEvent } from './event.js';
import type { Sysfs } from './sysfs.js';

const NEEDS_OWN_GROUP = CounterFlag.pinned | CounterFlag.exclusive;

const isSoftware = ({ encodings, flags }: PerfEvent) =>
  !(flags & NEEDS_OWN_GROUP) &&
  encodings.every(({ type }) => type === EventType.software || type === EventType.tracepoint);

/** Lays events out as the kernel's groups. One group cannot span core types, so each type gets a copy. */
export function planGroups(events: readonly PerfEvent[], onCgroup: boolean, sysfs: Sysfs): CounterGroup[] {
  const hardwareGroups = new Set(events.filter((event) => !isSoftware(event)).map(({ group }) => group));
  const groups = new Map<string, { words: bigint[]; coreType: CoreType | undefined }>();
  for (const [index, event] of events.entries()) {
    // Software events never compete for counters, so a cgroup's can share one read on each CPU.
    const group = onCgroup && !hardwareGroups.has(event.group) ? 'software' : event.group;
    for (const { type, config, coreType, fallback } of event.encodings) {
      const key = `${group} ${coreType?.pmu}`;
      const words = groups.get(key)?.words ?? [];
      groups.set(key, { words, coreType });
      // A task's time on other core types looks like multiplexing, but nothing went uncounted there.
      const isPartial = !onCgroup && coreType && event.encodings.length < sysfs.coreTypes().length;
      const flags = event.flags | (isPartial ? CounterFlag.unscaled : 0);
      words.push(BigInt(index), BigInt(type), ...config, BigInt(flags));
      if (coreType && fallback !== undefined)
        words.push(
          BigInt(index),
          BigInt(coreType.type),
          fallback,
          0n,
          0n,
          BigInt(flags | CounterFlag.fallback),
        );
    }
  }
  const online = onCgroup ? sysfs.onlineCpus() : [];
  return [...groups.values()].map(({ words, coreType }) => ({
    counters: BigUint64Array.from(words),
    cpus: onCgroup && coreType ? sysfs.cpusOf(coreType).filter((cpu) => online.includes(cpu)) : online,
  }));
}
