import { type CoreType, type EventDefinition, EventType, reportedName } from './event.js';
import type { Sysfs } from './sysfs.js';

// In each table the position is the kernel's number, and the first spelling is the one reported.
const HARDWARE = [
  ['cycles', 'cpu-cycles'],
  ['instructions'],
  ['cache-references'],
  ['cache-misses'],
  ['branches', 'branch-instructions'],
  ['branch-misses'],
  ['bus-cycles'],
  ['stalled-cycles-frontend', 'idle-cycles-frontend'],
  ['stalled-cycles-backend', 'idle-cycles-backend'],
  ['ref-cycles'],
];
const SOFTWARE = [
  ['cpu-clock'],
  ['task-clock'],
  ['page-faults', 'faults'],
  ['context-switches', 'cs'],
  ['cpu-migrations', 'migrations'],
  ['minor-faults'],
  ['major-faults'],
  ['alignment-faults'],
  ['emulation-faults'],
  ['dummy'],
  ['bpf-output'],
  ['cgroup-switches'],
];
const CACHES = [
  ['L1-dcache', 'l1-d', 'l1d', 'l1-data'],
  ['L1-icache', 'l1-i', 'l1i', 'l1-instruction'],
  ['LLC', 'l2'],
  ['dTLB', 'd-tlb', 'data-tlb'],
  ['iTLB', 'i-tlb', 'instruction-tlb'],
  ['branch', 'bpu', 'btb', 'bpc'],
  ['node'],
];
const OPERATIONS = [
  ['loads', 'load', 'read'],
  ['stores', 'store', 'write'],
  ['prefetches', 'prefetch', 'speculative-read', 'speculative-load'],
];
const RESULTS = [
  ['refs', 'reference', 'ops', 'access'],
  ['misses', 'miss'],
];

/** The name in sysfs of the Arm event that counts each generic one, by the generic one's reported name. */
const ON_ARM: Readonly<Record<string, string>> = {
  cycles: 'cpu_cycles',
  instructions: 'inst_retired',
  cache_references: 'l1d_cache',
  cache_misses: 'l1d_cache_refill',
  branches: 'br_retired',
  branch_misses: 'br_mis_pred',
  bus_cycles: 'bus_cycles',
  stalled_cycles_frontend: 'stall_frontend',
  stalled_cycles_backend: 'stall_backend',
  l1_dcache_loads: 'l1d_cache',
  l1_dcache_load_misses: 'l1d_cache_refill',
  l1_icache_loads: 'l1i_cache',
  l1_icache_load_misses: 'l1i_cache_refill',
  llc_loads: 'll_cache_rd',
  llc_load_misses: 'll_cache_miss_rd',
  dtlb_loads: 'l1d_tlb',
  dtlb_load_misses: 'l1d_tlb_refill',
  itlb_loads: 'l1i_tlb',
  itlb_load_misses: 'l1i_tlb_refill',
  branch_loads: 'br_pred',
  branch_load_misses: 'br_mis_pred',
};
export const ARM_ALIASES: ReadonlySet<string> = new Set(Object.values(ON_ARM));

const CLOCKS = new Set([0n, 1n]);
const SCHEDULER_EVENTS = new Set([3n, 4n, 11n]);

export interface GenericEvent {
  readonly name: string;
  readonly type: number;
  readonly config: bigint;
}

function cacheEventName(cache: number, operation: number, result: number): string {
  const [plural, singular] = OPERATIONS[operation] ?? [];
  return `${CACHES[cache]?.[0]}-${result === 0 ? plural : `${singular}-misses`}`;
}

function findCacheEvent(name: string): GenericEvent | undefined {
  let rest = `${name}-`;
  const take = (table: string[][]) => {
    for (const [index, spellings] of table.entries()) {
      const found = spellings.find((spelling) => rest.startsWith(`${spelling.toLowerCase()}-`));
      if (found === undefined) continue;
      rest = rest.slice(found.length + 1);
      return index;
    }
    return undefined;
  };
  const cache = take(CACHES);
  const operation = take(OPERATIONS);
  const result = take(RESULTS);
  if (cache === undefined || rest !== '' || (operation ?? result) === undefined) return undefined;
  return {
    name: cacheEventName(cache, operation ?? 0, result ?? 0),
    type: EventType.cache,
    config: BigInt(cache | ((operation ?? 0) << 8) | ((result ?? 0) << 16)),
  };
}

/** An event that has the same name on every machine. A reported name, such as `task_clock`, is found too. */
export function findGenericEvent(written: string): GenericEvent | undefined {
  const name = written.toLowerCase().replaceAll('_', '-');
  const findIn = (table: string[][], type: number) => {
    const index = table.findIndex((spellings) => spellings.includes(name));
    return index < 0 ? undefined : { name: table[index]?.[0] ?? name, type, config: BigInt(index) };
  };
  return findIn(SOFTWARE, EventType.software) ?? findIn(HARDWARE, EventType.hardware) ?? findCacheEvent(name);
}

export function genericEventNames(): string[] {
  const cacheEvents = CACHES.flatMap((_, cache) =>
    OPERATIONS.flatMap((_, operation) =>
      RESULTS.map((_, result) => cacheEventName(cache, operation, result)),
    ),
  );
  return [...HARDWARE.flat(), ...SOFTWARE.flat(), ...cacheEvents];
}

export function defineSoftwareEvent(name: string, config: bigint): EventDefinition {
  return {
    name,
    encodings: [{ type: EventType.software, config: [config, 0n, 0n] }],
    measure: CLOCKS.has(config) ? { unit: 'ms', scale: 1e-6 } : undefined,
    kernelOnly: SCHEDULER_EVENTS.has(config),
  };
}

/**
 * A generic event names its core type in the upper half of `config`, which Arm's driver refuses before Linux 6.6.
 * Without that half it would count on one core type only, so the fallback is each type's own event.
 */
function armFallback(sysfs: Sysfs, name: string, { pmu }: CoreType): bigint | undefined {
  const alias = ON_ARM[reportedName(name)];
  const number = alias && /^event=(0x[\da-f]{1,4})$/.exec(sysfs.readPmu(`${pmu}/events/${alias}`) ?? '')?.[1];
  return number ? BigInt(number) : undefined;
}

/** A hardware, cache or raw event, on each of `coreTypes` if there are any. */
export function defineCoreEvent(
  sysfs: Sysfs,
  { name, type, config }: GenericEvent,
  coreTypes: readonly CoreType[],
): EventDefinition {
  if (coreTypes.length === 0)
    return { name: reportedName(name), encodings: [{ type, config: [config, 0n, 0n] }] };
  return {
    name: reportedName(name),
    encodings: coreTypes.map((coreType) =>
      type === EventType.raw
        ? { type: coreType.type, config: [config, 0n, 0n], coreType }
        : {
            type,
            config: [config | (BigInt(coreType.type) << 32n), 0n, 0n],
            coreType,
            fallback: armFallback(sysfs, name, coreType),
          },
    ),
  };
}
