import { existsSync } from 'node:fs';
import { IsometerError } from '../../common/errors.js';
import type { Method } from '../../metrics/method.js';
import { describeReason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import type { Allotment } from '../../resources/limits.js';
import { ProcessTree } from '../../sampling/process-tree.js';
import { ContainerTable } from '../container-table.js';
import type { ContainerInfo, Isolator, RecoveredContainer } from '../isolator.js';
import { addUsage } from './add-usage.js';
import { finalUsage } from './final-usage.js';
import { PeakSampler } from './peak-sampler.js';

interface Measured {
  readonly container: ContainerInfo;
  readonly parent: Measured | undefined;
  /** Nested containers have launchers of their own, so they are not in this one's tree. */
  readonly nested: Set<Measured>;
  /** What the nested containers that have ended used. */
  ended: Usage;
  pid?: number;
  tree?: ProcessTree;
  rootPid?: number;
  sampler?: PeakSampler;
}

const NOTHING: Usage = { cpu: { userSeconds: 0, systemSeconds: 0 }, io: { readBytes: 0, writeBytes: 0 } };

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
      measured.sampler = new PeakSampler(() => this.#read(measured, true), peakRss.intervalMs);
  }

  async usage(id: string): Promise<Usage> {
    const measured = this.#containers.require(id);
    const usage = await this.#read(measured, false);
    const { sampler } = measured;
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
    measured.tree?.close();
    const { parent, container, ended } = measured;
    if (!parent) return;
    parent.nested.delete(measured);
    const exit = container.supervision?.exit;
    if (exit) parent.ended = addUsage(addUsage(parent.ended, ended), finalUsage(exit));
  }

  close(): void {
    for (const id of [...this.#containers.keys()]) this.cleanup(id);
  }

  #add(container: ContainerInfo): Measured {
    const { id } = container;
    const parent = this.#containers.get(id.slice(0, Math.max(id.lastIndexOf('.'), 0)));
    const measured = this.#containers.add(id, { container, parent, nested: new Set(), ended: NOTHING });
    parent?.nested.add(measured);
    return measured;
  }

  async #read(measured: Measured, background: boolean): Promise<Usage> {
    // Taken together, so that one that ends meanwhile is counted once.
    const { ended } = measured;
    const nested = [...measured.nested].map((child) => this.#read(child, background).catch(() => ({})));
    const own = await this.#readOwn(measured, background);
    return (await Promise.all(nested)).reduce(addUsage, addUsage(own, ended));
  }

  #readOwn(measured: Measured, background: boolean): Usage | Promise<Usage> {
    const { container, pid, sampler } = measured;
    const { exit, launcherPid } = container.supervision ?? {};
    if (exit) return finalUsage(exit, container.plan.peakRss?.method, sampler?.peakBytes);
    if (pid === undefined) return {};
    // The launcher adopts every orphan, so its tree is whole where the first process's is not.
    const rootPid = launcherPid ?? pid;
    if (!measured.tree || measured.rootPid !== rootPid) {
      measured.tree?.close();
      measured.tree = new ProcessTree(rootPid, { rootIsLauncher: launcherPid !== undefined });
      measured.rootPid = rootPid;
    }
    return measured.tree.read({ background });
  }
}
