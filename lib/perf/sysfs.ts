import { readdirSync, readFileSync } from 'node:fs';
import { hasCapability } from '../common/capabilities.js';
import type { CoreType } from './event.js';

export function readText(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return undefined;
  }
}

export function listNames(directory: string): string[] {
  try {
    return readdirSync(directory).sort();
  } catch {
    return [];
  }
}

/** `0-2,7` is 0, 1, 2 and 7. The kernel writes CPUs and bit positions this way. Other text has none. */
export function parseRanges(text: string): number[] {
  if (!/^\d{1,4}([-,]\d{1,4})*\s*$/.test(text)) return [];
  return [...text.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, offset) => Number(first) + offset),
  );
}

/** A PMU's type or a tracepoint's id. Nothing if the file is missing or holds anything else. */
export function parseId(text = ''): number | undefined {
  return /^\d+$/.test(text) && Number(text) < 2 ** 32 ? Number(text) : undefined;
}

/** What the kernel says of its CPUs and PMUs. */
export class Sysfs {
  readonly root: string;
  #corePmus: CoreType[] | undefined;

  constructor(root: string) {
    this.root = root;
  }

  listPmus(path = ''): string[] {
    return listNames(`${this.root}/bus/event_source/devices/${path}`);
  }

  readPmu(path: string): string | undefined {
    return readText(`${this.root}/bus/event_source/devices/${path}`);
  }

  /** The PMUs that are in the CPU's cores. Most virtual machines have none. */
  corePmus(): readonly CoreType[] {
    this.#corePmus ??= this.listPmus()
      .filter((pmu) => pmu === 'cpu' || this.listPmus(pmu).includes('cpus'))
      .flatMap((pmu) => {
        const type = parseId(this.readPmu(`${pmu}/type`));
        return type === undefined ? [] : [{ pmu, type }];
      });
    return this.#corePmus;
  }

  /** Empty unless the CPU is hybrid. */
  coreTypes(): readonly CoreType[] {
    return this.corePmus().length > 1 ? this.corePmus() : [];
  }

  onlineCpus(): number[] {
    return parseRanges(readFileSync(`${this.root}/devices/system/cpu/online`, 'utf8'));
  }

  cpusOf({ pmu }: CoreType): number[] {
    return parseRanges(this.readPmu(`${pmu}/cpus`) ?? '');
  }
}

export function paranoidLevel(): number | undefined {
  const text = readText('/proc/sys/kernel/perf_event_paranoid');
  return text === undefined ? undefined : Number(text);
}

/** False if counting a cgroup is sure to be refused. Only opening a counter proves the opposite. */
export function mayCountCgroups(): boolean {
  const level = paranoidLevel();
  return level !== undefined && (level <= 0 || hasCapability('CAP_SYS_ADMIN', 'CAP_PERFMON'));
}
