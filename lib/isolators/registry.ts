import { invalidArgument } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import { CpuIsolator } from './cpu.js';
import { CpusetIsolator } from './cpuset.js';
import { GpuIsolator } from './gpu/index.js';
import type { GpuOptions } from './gpu/options.js';
import { GpuUsageIsolator } from './gpu-usage/index.js';
import { IoIsolator } from './io.js';
import type { Isolator, Warn } from './isolator.js';
import { MemoryIsolator } from './memory.js';
import { PerfEventIsolator, type PerfOptions } from './perf-event/index.js';
import { PidsIsolator } from './pids.js';
import { ProcessIsolator } from './process/index.js';
import { VolumeIsolator } from './volume.js';

export interface IsolationOptions {
  /** Built-in isolators by their Mesos names, as in `'cgroups/cpu,cgroups/mem'`. All of them by default. */
  isolation?: string | readonly string[];
  /** Isolators of your own. They run after the built-in ones. */
  isolators?: readonly Isolator[];
  /** What `cgroups/perf_event` counts in every container. */
  perf?: PerfOptions;
  /** Which GPUs `gpu/nvidia` hands out, and how. */
  gpu?: GpuOptions;
  /** Hold a container that has no `cpus` limit to its request. */
  capCpuRequests?: boolean;
  /** Keep a container that has no `memory` limit from swapping beyond its request. */
  limitSwap?: boolean;
}

type Entry = readonly [names: readonly string[], create: (options: IsolationOptions, warn: Warn) => Isolator];

/** In the order in which they run. */
const BUILT_IN: readonly Entry[] = [
  [['posix/cpu', 'posix/mem'], () => new ProcessIsolator()],
  [['cgroups/cpu'], ({ capCpuRequests }, warn) => new CpuIsolator(warn, capCpuRequests)],
  [['cgroups/cpuset'], (_, warn) => new CpusetIsolator(warn)],
  [['cgroups/mem'], ({ limitSwap }, warn) => new MemoryIsolator(warn, limitSwap)],
  [['cgroups/blkio', 'cgroups/io'], (_, warn) => new IoIsolator(warn)],
  [['cgroups/perf_event'], ({ perf }, warn) => new PerfEventIsolator(perf, warn)],
  [['cgroups/pids'], (_, warn) => new PidsIsolator(warn)],
  [['gpu/nvidia'], ({ gpu, isolation }, warn) => new GpuIsolator(gpu, isolation !== undefined, warn)],
  [['gpu/usage'], () => new GpuUsageIsolator()],
];

const KNOWN_NAMES = BUILT_IN.flatMap(([names]) => names);

export function chosenNames({ isolation, perf, gpu }: IsolationOptions): readonly string[] {
  if (isolation === undefined) return KNOWN_NAMES;
  const given = `${isolation}`.split(/[\s,]+/).filter(Boolean);
  const names = given.flatMap((name) => {
    if (name === 'cgroups/all') return KNOWN_NAMES.filter((known) => known.startsWith('cgroups/'));
    if (name === 'gpu/nvidia') return [name, 'gpu/usage'];
    if (KNOWN_NAMES.includes(name)) return [name];
    const hint = didYouMean(name, KNOWN_NAMES) || ` The choices are: ${KNOWN_NAMES.join(', ')}.`;
    throw invalidArgument(`isolation: there is no isolator "${name}".${hint}`);
  });
  if (given.includes('cgroups/perf_event') && !perf) {
    throw invalidArgument('isolation: cgroups/perf_event needs events to count. Give perf: { events }.');
  }
  if (perf && !names.includes('cgroups/perf_event')) {
    throw invalidArgument('perf: no isolator would count these events. Add cgroups/perf_event to isolation.');
  }
  if (gpu && !names.includes('gpu/nvidia')) {
    throw invalidArgument('gpu: no isolator would hand out GPUs. Add gpu/nvidia to isolation.');
  }
  return names;
}

export function createIsolators(options: IsolationOptions & { workDir?: string }, warn: Warn): Isolator[] {
  const chosen = chosenNames(options);
  const isolators = BUILT_IN.flatMap(([names, create]) =>
    names.some((name) => chosen.includes(name)) ? [create(options, warn)] : [],
  );
  if (options.workDir !== undefined) isolators.unshift(new VolumeIsolator());
  for (const isolator of options.isolators ?? []) {
    // Checkpoints record a container's isolators by name.
    if (typeof isolator?.name !== 'string' || isolators.some(({ name }) => name === isolator.name)) {
      throw invalidArgument(`isolators: each needs a name of its own, and "${isolator?.name}" is not one.`);
    }
    isolators.push(isolator);
  }
  return isolators;
}
