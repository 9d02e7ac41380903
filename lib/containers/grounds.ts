import { posix } from 'node:path';
import type { Cgroups } from '../cgroup/cgroups.js';
import { Enclosure, removeEnclosureIfEmpty } from '../cgroup/enclosure.js';
import { directoriesOf } from '../cgroup/placement.js';
import type { SiteOptions } from '../cgroup/site.js';
import { messageOf } from '../common/errors.js';
import { requireLinux } from '../common/platform.js';
import { errorsOf } from '../common/promises.js';
import type { Isolator, Limitation, Warn } from '../isolators/isolator.js';
import { containerPlan, planned } from '../isolators/plan.js';
import { WorkDirectory } from './checkpoints/work-directory.js';
import type { ContainerSetup } from './container.js';
import { parentOf } from './ids.js';
import { Pacer } from './pacer.js';
import type { Roster } from './roster.js';

export interface Observer {
  readonly warn: Warn;
  limited(id: string, limitation: Limitation): void;
}

/** Stands for any container, to learn every controller that one could want. */
const ANY_CONTAINER = {
  id: '',
  ...planned(containerPlan()),
  allotment: { requests: {}, limits: { gpus: 0 } },
  events: ['task-clock'],
};

/** What the containers of one containerizer share: isolators, cgroups and a work directory. */
export class Grounds {
  readonly pacer = new Pacer();
  readonly isolators: readonly Isolator[];
  readonly enclosure: Enclosure;
  readonly work: WorkDirectory | undefined;
  readonly #observer: Observer;
  /** Of containers that were launched when their owner ran in another cgroup. */
  readonly #formerEnclosures = new Set<string>();

  static async open(
    options: SiteOptions & { workDir?: string },
    isolators: readonly Isolator[],
    observer: Observer,
  ) {
    requireLinux();
    const work = options.workDir === undefined ? undefined : await WorkDirectory.open(options.workDir);
    try {
      const wanted = isolators.flatMap((isolator) => isolator.controllers?.(ANY_CONTAINER) ?? []);
      return new Grounds(isolators, await Enclosure.open(options, wanted, work?.cgroupName), work, observer);
    } catch (error) {
      await work?.close();
      throw error;
    }
  }

  private constructor(
    isolators: readonly Isolator[],
    enclosure: Enclosure,
    work: WorkDirectory | undefined,
    observer: Observer,
  ) {
    this.isolators = isolators;
    this.enclosure = enclosure;
    this.work = work;
    this.#observer = observer;
  }

  get warn(): Warn {
    return this.#observer.warn;
  }

  setupFor(id: string): Pick<ContainerSetup, 'warn' | 'pacer' | 'thawTarget' | 'journal' | 'onLimitation'> {
    return {
      warn: this.warn,
      pacer: this.pacer,
      thawTarget: this.enclosure.site.thawTarget,
      journal: this.work?.journalOf(id),
      onLimitation: (limitation) => this.#observer.limited(id, limitation),
    };
  }

  /** The cgroups beneath which a container's own would be. */
  cgroupsAbove(id: string, roster: Roster): Cgroups {
    const parent = parentOf(id);
    return parent === undefined ? this.enclosure.site.parents : (roster.live.get(parent)?.info.cgroups ?? {});
  }

  noteEnclosureOf(cgroups: Cgroups): void {
    for (const { path } of directoriesOf(cgroups)) this.#formerEnclosures.add(posix.dirname(path));
  }

  async close(): Promise<void> {
    const errors = [
      ...(await errorsOf(this.isolators.map(async (isolator) => isolator.close?.()))),
      ...(await errorsOf([
        this.enclosure.close(),
        ...[...this.#formerEnclosures].map(removeEnclosureIfEmpty),
      ])),
      ...(await errorsOf([this.work?.close()])),
    ];
    for (const error of errors) this.warn(`while closing: ${messageOf(error)}`);
  }
}
