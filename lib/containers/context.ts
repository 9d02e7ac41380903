import { posix } from 'node:path';
import { type Cgroups, directoriesOf } from '../cgroup/cgroups.js';
import { ContainerizerCgroup, removeIfEmpty } from '../cgroup/containerizer-cgroup.js';
import type { SiteOptions } from '../cgroup/parent-cgroups.js';
import { messageOf } from '../common/errors.js';
import { requireLinux } from '../common/platform.js';
import { errorsOf } from '../common/promises.js';
import type { Isolator, Limitation, Warn } from '../isolators/isolator.js';
import { containerPlan, planned } from '../isolators/plan.js';
import { WorkDirectory } from './checkpoints/work-directory.js';
import type { ContainerSetup } from './container.js';
import { parentOf } from './ids.js';
import { Pacer } from './pacer.js';
import type { ContainerRegistry } from './registry.js';

interface Listener {
  readonly warn: Warn;
  limited(id: string, limitation: Limitation): void;
}

/** A container with every feature. Isolators are asked about it to learn every controller that a real one could need. */
const ANY_CONTAINER = {
  id: '',
  ...planned(containerPlan()),
  allotment: { requests: {}, limits: { gpus: 0 } },
  events: ['task-clock'],
};

/** What the containers of one containerizer share: isolators, cgroups and a work directory. */
export class ContainerizerContext {
  readonly pacer = new Pacer();
  readonly isolators: readonly Isolator[];
  readonly cgroup: ContainerizerCgroup;
  readonly work: WorkDirectory | undefined;
  readonly #listener: Listener;
  /** The parents of recovered containers, which differ from ours if their owner then ran in another cgroup. */
  readonly #formerParents = new Set<string>();

  static async open(
    options: SiteOptions & { workDir?: string },
    isolators: readonly Isolator[],
    listener: Listener,
  ) {
    requireLinux();
    const work = options.workDir === undefined ? undefined : await WorkDirectory.open(options.workDir);
    try {
      const wanted = isolators.flatMap((isolator) => isolator.controllers?.(ANY_CONTAINER) ?? []);
      return new ContainerizerContext(
        isolators,
        await ContainerizerCgroup.open(options, wanted, work?.cgroupName),
        work,
        listener,
      );
    } catch (error) {
      await work?.close();
      throw error;
    }
  }

  private constructor(
    isolators: readonly Isolator[],
    cgroup: ContainerizerCgroup,
    work: WorkDirectory | undefined,
    listener: Listener,
  ) {
    this.isolators = isolators;
    this.cgroup = cgroup;
    this.work = work;
    this.#listener = listener;
  }

  get warn(): Warn {
    return this.#listener.warn;
  }

  setupFor(id: string): Pick<ContainerSetup, 'warn' | 'pacer' | 'thawTarget' | 'journal' | 'onLimitation'> {
    return {
      warn: this.warn,
      pacer: this.pacer,
      thawTarget: this.cgroup.asParent.thawTarget,
      journal: this.work?.journalOf(id),
      onLimitation: (limitation) => this.#listener.limited(id, limitation),
    };
  }

  /** The cgroups beneath which a container's own would be. */
  cgroupsAbove(id: string, registry: ContainerRegistry): Cgroups {
    const parent = parentOf(id);
    return parent === undefined
      ? this.cgroup.asParent.parents
      : (registry.live.get(parent)?.info.cgroups ?? {});
  }

  noteParentsOf(cgroups: Cgroups): void {
    for (const { path } of directoriesOf(cgroups)) this.#formerParents.add(posix.dirname(path));
  }

  async close(): Promise<void> {
    const errors = [
      ...(await errorsOf(this.isolators.map(async (isolator) => isolator.close?.()))),
      ...(await errorsOf([this.cgroup.close(), ...[...this.#formerParents].map(removeIfEmpty)])),
      ...(await errorsOf([this.work?.close()])),
    ];
    for (const error of errors) this.warn(`while closing: ${messageOf(error)}`);
  }
}
