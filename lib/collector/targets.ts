import { existsSync } from 'node:fs';
import type { Cgroups } from '../cgroup/cgroups.js';
import type { Hierarchy } from '../cgroup/layout.js';
import { codeOf } from '../common/errors.js';
import { isInCgroups, isInTree, isProcess } from '../gpu/membership.js';
import { metricsOf } from '../metrics/table.js';
import type { ProcessScope } from '../native/source.js';
import { CgroupFollower } from '../sampling/cgroup-follower.js';
import { type CgroupLocation, cgroupsAt, locateCgroup } from '../sampling/cgroup-location.js';
import type { MetricChoice } from '../sampling/columns.js';
import { monitor } from '../sampling/monitor.js';
import { ProcessTree } from '../sampling/process-tree.js';
import { subjectOf } from '../sampling/selection.js';
import type { Subject } from '../sampling/subject.js';
import type { TargetSpec } from '../sampling/target.js';
import { CgroupSource } from './cgroup-source.js';
import { bootTime, cgroupStartTime, describeCgroup, describeOwn, processStartTime } from './descriptions.js';
import { hostPid, Networks, readInterfaces } from './network.js';
import { watchOomKills } from './oom-watch.js';
import type { Registry } from './registry.js';
import { MEMORY_LIMIT, measurementOf } from './values.js';
import type { Description, Workload } from './workload.js';

const LIMITS_LAST_MS = 30_000;
/** Whatever makes cgroups nearly always makes them in the first hierarchy too. */
const RESCANS_FOR_ALL_HIERARCHIES = 5;
const COUNTING_CONTROLLERS = ['cpu', 'cpuacct', 'memory', 'blkio', 'pids'];
const HOST_METRICS = metricsOf('host', ['cpu', 'memory', 'io', 'pids', 'faults', 'pressure']).map(
  ({ name }) => name as MetricChoice,
);

const counts = ({ version, controllers }: Hierarchy) =>
  version === 2 || controllers.some((name) => COUNTING_CONTROLLERS.includes(name));

export const directoriesIn = (cgroups: Cgroups = {}) =>
  Object.values(cgroups).flatMap((cgroup) => cgroup?.path ?? []);

/** Makes workloads of the targets that were asked for, and of the cgroups that come and go beneath them. */
export class Targets {
  readonly #registry: Registry;
  readonly #networks = new Networks();
  readonly #followers: CgroupFollower<() => void>[] = [];
  /** The cgroups that were asked for one by one: as each was given, by its path. */
  readonly #named = new Map<string, string>();
  readonly #byDirectory = new Map<string, Workload>();
  readonly #misnamed = new Map<string, number>();
  /** Whether a directory is a container's that is exported as such. */
  isClaimed: (directory: string) => boolean = () => false;

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** How many cgroups are left out because their paths are not UTF-8. */
  get misnamed(): number {
    return [...this.#misnamed.values()].reduce((sum, count) => sum + count, 0);
  }

  add(spec: Exclude<TargetSpec, { gpu: unknown }>): void {
    if ('target' in spec) this.#addContainer(subjectOf(spec), spec);
    else if ('cgroupsUnder' in spec) this.#follow(locateCgroup(spec.cgroupsUnder));
    else if ('cgroup' in spec) this.#addNamed(spec.cgroup);
    else if ('host' in spec) this.#addHost();
    else this.#addProcess(subjectOf(spec), spec);
  }

  /** These turn out to be a container's, which must not be exported twice. */
  giveUp(directories: readonly string[]): void {
    for (const directory of directories) {
      const workload = this.#byDirectory.get(directory);
      if (workload) this.#registry.remove(workload);
    }
  }

  /** A service's cgroup is made anew each time that it starts. */
  findAgain(): void {
    for (const [path, given] of this.#named) {
      try {
        if (!this.#isLive(path)) this.#addNamed(given);
      } catch (error) {
        if (codeOf(error) !== 'NO_SUCH_CGROUP') throw error;
      }
    }
  }

  close(): void {
    for (const follower of this.#followers) follower.stop();
  }

  #isLive(id: string): boolean {
    return this.#registry.workloads.get(id)?.hasEnded === false;
  }

  #follow(top: CgroupLocation): void {
    const follower = new CgroupFollower<() => void>(
      { ...top, hierarchies: top.hierarchies.filter(counts) },
      { add: (location) => this.#found(location), remove: (end) => end() },
      RESCANS_FOR_ALL_HIERARCHIES,
    );
    this.#followers.push(follower);
  }

  /** Returns what ends it. */
  #found(location: CgroupLocation): () => void {
    const { path, hierarchies } = location;
    if (path.includes('\ufffd') && !directoriesIn(cgroupsAt(location)).some(existsSync)) {
      // Names that differ only in their invalid bytes have one path here.
      this.#misnamed.set(path, hierarchies.filter((hierarchy) => hierarchy === hierarchies[0]).length);
      return () => this.#misnamed.delete(path);
    }
    const workload = this.#addLocation(location);
    return () => workload && this.#registry.end(workload);
  }

  #addNamed(given: string): void {
    const location = locateCgroup(given);
    this.#named.set(location.path, given);
    this.#addLocation(location);
  }

  #addLocation(location: CgroupLocation): Workload | undefined {
    const cgroups = cgroupsAt(location);
    const isTaken = (directory: string) => this.isClaimed(directory) || this.#byDirectory.has(directory);
    if (this.#isLive(location.path) || directoriesIn(cgroups).some(isTaken)) return undefined;
    return this.#addCgroups(describeCgroup(location.path), cgroups);
  }

  #addContainer(subject: Subject, spec: TargetSpec): void {
    const description = { ...describeOwn(subject.name, subject.cgroups), kind: 'container' } as const;
    if (subject.cgroups) this.#addCgroups(description, subject.cgroups);
    else this.#addTree(description, subject.process as ProcessScope, spec);
  }

  #addCgroups(description: Description, cgroups: Cgroups): Workload {
    const registry = this.#registry;
    const directories = directoriesIn(cgroups);
    const [directory = ''] = directories;
    const workload = registry.create({ ...description, startedAt: cgroupStartTime(directory) });
    const source = new CgroupSource(cgroups, LIMITS_LAST_MS);
    // A pod's network is its sandbox's.
    const hasNetwork = description.kind === 'container' && (description.names.container ?? 'POD') === 'POD';
    let stopOomWatch: (() => void) | undefined;
    for (const each of directories) this.#byDirectory.set(each, workload);
    registry.start(workload, {
      spec: { target: { name: description.names.id, cgroups } },
      get isOnGpu() {
        return isInCgroups(cgroups);
      },
      read: async () => {
        const reading = await source.read();
        if (!reading) return registry.end(workload);
        if (!registry.live.has(workload)) return;
        workload.update(reading);
        if (hasNetwork) workload.interfaces = this.#networks.read(workload, directory) ?? workload.interfaces;
        if (cgroups.memory && Number.isFinite(reading.values[MEMORY_LIMIT]))
          stopOomWatch ??= watchOomKills(cgroups.memory, (kills) => workload.noteOomKills(kills));
      },
      close: () => {
        stopOomWatch?.();
        if (hasNetwork) this.#networks.release(workload);
        for (const each of directories)
          if (this.#byDirectory.get(each) === workload) this.#byDirectory.delete(each);
      },
    });
    return workload;
  }

  #addProcess({ name, process }: Subject, spec: TargetSpec): void {
    const scope = process as ProcessScope;
    const id = `${scope.descendants ? 'tree' : 'process'}:${scope.pid}`;
    if (!this.#isLive(id))
      this.#addTree({ kind: 'process', names: { id, name }, pid: scope.pid }, scope, spec);
  }

  #addTree(description: Description, { pid, ...scope }: ProcessScope, spec: TargetSpec): void {
    const registry = this.#registry;
    const workload = registry.create({ ...description, startedAt: processStartTime(pid) });
    const tree = new ProcessTree(pid, { ...scope, parts: ['cpu', 'memory', 'io', 'faults', 'scheduler'] });
    registry.start(workload, {
      spec,
      isOnGpu: (scope.descendants ? isInTree : isProcess)(pid),
      async read() {
        try {
          const usage = await tree.read({ background: true });
          workload.update({ ...measurementOf(usage), absences: usage.unavailable });
        } catch (error) {
          if (codeOf(error) !== 'NO_SUCH_PROCESS') throw error;
          registry.end(workload);
        }
      },
      close: () => tree.close(),
    });
  }

  /** It stands for the root cgroup, which lacks most files. */
  #addHost(): void {
    const workload = this.#registry.create({ kind: 'host', names: { id: '/' }, startedAt: bootTime() });
    const pid = hostPid();
    this.#registry.start(workload, {
      spec: { host: true },
      async read() {
        for await (const batch of monitor({ host: true }, { metrics: HOST_METRICS, buffer: '4KiB' })) {
          const [row] = batch.rows();
          if (!row) continue;
          workload.update({ ...measurementOf(row), absences: row.unavailable });
          workload.interfaces = readInterfaces(pid) ?? [];
          return;
        }
      },
    });
  }
}
