import { existsSync } from 'node:fs';
import { IsometerError } from '../../common/errors.js';
import { valueAtPath } from '../../common/objects.js';
import { ignore } from '../../common/promises.js';
import type { Method } from '../../metrics/method.js';
import { describeReason } from '../../metrics/reasons.js';
import { type Metric, metricsOf } from '../../metrics/table.js';
import type { Usage } from '../../metrics/usage.js';
import type { Allotment } from '../../resources/limits.js';
import { Probe } from '../../sampling/probe.js';
import { keysOf, setPath } from '../../sampling/to-usage.js';
import { ContainerTable } from '../container-table.js';
import type { ContainerInfo, Isolator, RecoveredContainer } from '../isolator.js';
import { finalUsage } from './final-usage.js';
import { PeakSampler } from './peak-sampler.js';

interface Measured {
  readonly container: ContainerInfo;
  readonly parent: Measured | undefined;
  /** Nested containers have launchers of their own, so they are not in this one's tree. */
  readonly nested: Set<Measured>;
  /** What the nested containers that have ended used. */
  ended?: Usage;
  pid?: number;
  /** One for each list of metrics, of the tree beneath `rootPid`. */
  readonly probes: Map<readonly Metric[], Probe>;
  rootPid?: number;
  sampler?: PeakSampler;
  /** A nested container's counters that the launcher's totals lack, as they were last read. */
  lastRead?: Pick<Usage, 'faults' | 'scheduler'>;
}

const TOTALS = metricsOf('process', ['cpu', 'memory', 'io', 'pids']);
const ALL = [...TOTALS, ...metricsOf('process', ['faults', 'scheduler'])];
const SAMPLED = metricsOf('process', ['memory', 'pids']);

/** Every counter, at 0. */
const NOTHING: Usage = {};
for (const { name, kind } of ALL) if (kind === 'counter') setPath(NOTHING, name, 0);

/** `own` with a nested container's figures added. Nothing is added to a figure that `own` lacks. */
function addUsage(own: Usage, nested: Usage | undefined): Usage {
  if (!nested) return own;
  const total = structuredClone(own);
  for (const { name } of ALL) {
    const [value, more] = [own, nested].map((usage) => valueAtPath(usage, keysOf(name)));
    if (typeof value === 'number' && typeof more === 'number') setPath(total, name, value + more);
  }
  return total;
}

function closeProbes({ probes }: Measured): void {
  for (const probe of probes.values()) probe.close();
  probes.clear();
}

async function readTree(measured: Measured, metrics: readonly Metric[]): Promise<Usage> {
  const { container, probes } = measured;
  // The launcher adopts every orphan, so its tree is whole where the first process's is not.
  const launcherPid = container.supervision?.launcherPid;
  const pid = launcherPid ?? measured.pid;
  if (pid === undefined) return {};
  if (measured.rootPid !== pid) closeProbes(measured);
  measured.rootPid = pid;
  const process = { pid, descendants: true, rootIsLauncher: launcherPid !== undefined };
  const probe = probes.get(metrics) ?? new Probe({ kind: 'tree', name: container.id, process }, metrics);
  probes.set(metrics, probe);
  const usage = probe.toUsage(await probe.read({ background: metrics === SAMPLED }));
  if (measured.parent && usage.faults)
    measured.lastRead = { faults: usage.faults, scheduler: usage.scheduler };
  return usage;
}

/** Once the container has ended, the launcher's totals stand in for its tree. */
async function readOwn(measured: Measured, metrics: readonly Metric[]): Promise<Usage> {
  const { container, parent, sampler } = measured;
  const { exit, launcherPid } = container.supervision ?? {};
  if (!exit) return readTree(measured, metrics);
  // A parent goes on counting the faults, which the launcher has gathered from all that it reaped.
  if (parent && launcherPid !== undefined && metrics === ALL) await readTree(measured, metrics).catch(ignore);
  return { ...measured.lastRead, ...finalUsage(exit, container.plan.peakRss?.method, sampler?.peakBytes) };
}

/** The container's own tree, and those of all that are or were nested in it. */
async function readWithNested(measured: Measured, metrics: readonly Metric[]): Promise<Usage> {
  // Taken together, so that one that ends meanwhile is counted once.
  const { ended } = measured;
  const nested = [...measured.nested].map((child) => readWithNested(child, metrics).catch(ignore));
  const own = await readOwn(measured, metrics);
  return (await Promise.all(nested)).reduce<Usage>(addUsage, addUsage(own, ended));
}

/** With no cgroup to count it, the launcher finds CPU time in /proc. That of an outer pid namespace will do. */
function checkCpuTimeLimit({ cgroups }: ContainerInfo, { limits }: Allotment): void {
  if (!limits.cpuTimeSeconds || cgroups.cpuacct || existsSync('/proc/self/stat')) return;
  throw new IsometerError(
    'LIMIT_UNENFORCEABLE',
    'cannot enforce the cpuTime limit: no /proc shows the processes of this pid namespace. Mount one, or set a timeout, which needs none.',
  );
}

/** Measures a container's process tree, with no cgroups. It limits nothing. */
export class ProcessIsolator implements Isolator {
  readonly name = 'posix';
  readonly supportsNesting = true;
  readonly #containers = new ContainerTable<Measured>();

  recover(containers: readonly RecoveredContainer[]): void {
    for (const container of containers) this.#add(container).pid = container.pid;
  }

  prepare(id: string, container: ContainerInfo): void {
    checkCpuTimeLimit(container, container.allotment);
    this.#add({ ...container, id });
  }

  update(id: string, next: Allotment): void {
    checkCpuTimeLimit(this.#containers.require(id).container, next);
  }

  isolate(id: string, pid: number): void {
    const measured = this.#containers.require(id);
    measured.pid = pid;
    const { peakRss } = measured.container.plan;
    if (peakRss?.method === 'sampled-rss')
      measured.sampler = new PeakSampler(() => readWithNested(measured, SAMPLED), peakRss);
  }

  async usage(id: string): Promise<Usage> {
    const measured = this.#containers.require(id);
    const { sampler, container } = measured;
    const usage = await readWithNested(measured, container.plan.figures === 'all' ? ALL : TOTALS);
    // What was last read of an ended container serves its parent's sum, but may be short of its own total.
    if (container.supervision?.exit) return { ...usage, faults: undefined, scheduler: undefined };
    if (!sampler || usage.memory?.rssBytes === undefined) return usage;
    sampler.note(usage);
    if (sampler.peakBytes === undefined)
      return {
        ...usage,
        unavailable: { ...usage.unavailable, 'memory.peakRssBytes': describeReason({ kind: 'not-sampled' }) },
      };
    return {
      ...usage,
      memory: { ...usage.memory, peakRssBytes: sampler.peakBytes },
      method: { ...usage.method, rss: 'sampled-rss' satisfies Method },
    };
  }

  cleanup(id: string): void {
    const measured = this.#containers.take(id);
    if (!measured) return;
    measured.sampler?.stop();
    closeProbes(measured);
    const { parent, container, ended, lastRead } = measured;
    if (!parent) return;
    parent.nested.delete(measured);
    const exit = container.supervision?.exit;
    if (exit)
      parent.ended = addUsage(addUsage(parent.ended ?? NOTHING, ended), { ...lastRead, ...finalUsage(exit) });
  }

  close(): void {
    for (const id of [...this.#containers.keys()]) this.cleanup(id);
  }

  #add(container: ContainerInfo): Measured {
    const { id } = container;
    const parent = this.#containers.get(id.slice(0, Math.max(id.lastIndexOf('.'), 0)));
    const measured = this.#containers.add(id, { container, parent, nested: new Set(), probes: new Map() });
    parent?.nested.add(measured);
    return measured;
  }
}
