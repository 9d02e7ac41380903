import { existsSync } from 'node:fs';
import type { Cgroups } from '../cgroup/cgroups.js';
import type { Hierarchy } from '../cgroup/layout.js';
import { codeOf } from '../common/errors.js';
import { CgroupFollower } from '../sampling/cgroup-follower.js';
import { type CgroupLocation, cgroupsAt, locateCgroup } from '../sampling/cgroup-location.js';
import { subjectOf } from '../sampling/selection.js';
import { hostSubject, type Subject } from '../sampling/subject.js';
import type { TargetSpec } from '../sampling/target.js';
import { bootTime, cgroupStartTime, describeCgroup, describeOwn, processStartTime } from './descriptions.js';
import { Networks, readInterfaces } from './network.js';
import { watchOomKills } from './oom-watch.js';
import type { Registry } from './registry.js';
import { MEMORY_LIMIT } from './values.js';
import type { Description, Workload } from './workload.js';
import { sampledTarget, WorkloadProbe } from './workload-probe.js';

const LIMITS_LAST_MS = 30_000;
/** A new cgroup nearly always appears in the first hierarchy too, so the others are listed only this often. */
const RESCANS_FOR_ALL_HIERARCHIES = 5;
const COUNTING_CONTROLLERS = ['cpu', 'cpuacct', 'memory', 'blkio', 'pids'];

const hasStatistics = ({ version, controllers }: Hierarchy) =>
  version === 2 || controllers.some((name) => COUNTING_CONTROLLERS.includes(name));

export const directoriesIn = (cgroups: Cgroups = {}) =>
  Object.values(cgroups).flatMap((cgroup) => cgroup?.path ?? []);

/** Makes workloads of the targets that were asked for, and of the cgroups that come and go beneath them. */
export class Targets {
  readonly #registry: Registry;
  readonly #networks = new Networks();
  readonly #followers: CgroupFollower<() => void>[] = [];
  /** The cgroups that were named one by one. It maps each one's path to the text that was given. */
  readonly #named = new Map<string, string>();
  readonly #byDirectory = new Map<string, Workload>();
  readonly #misnamed = new Map<string, number>();
  /** Whether a directory belongs to one of our own containers, which are exported separately. */
  isClaimed: (directory: string) => boolean = () => false;

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** How many cgroups are left out because their paths are not UTF-8. */
  get misnamed(): number {
    return [...this.#misnamed.values()].reduce((sum, count) => sum + count, 0);
  }

  add(spec: Exclude<TargetSpec, { gpu: unknown }>): void {
    if ('target' in spec) this.#addContainer(subjectOf(spec));
    else if ('cgroupsUnder' in spec) this.#follow(locateCgroup(spec.cgroupsUnder));
    else if ('cgroup' in spec) this.#addNamed(spec.cgroup);
    else if ('host' in spec) this.#addHost();
    else this.#addProcess(subjectOf(spec), spec);
  }

  /** Stops exporting these as plain cgroups, because they belong to one of our own containers. */
  giveUp(directories: readonly string[]): void {
    for (const directory of directories) {
      const workload = this.#byDirectory.get(directory);
      if (workload) this.#registry.remove(workload);
    }
  }

  /** Looks again for named cgroups that have ended, since a service's is made anew each time that it starts. */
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
      { ...top, hierarchies: top.hierarchies.filter(hasStatistics) },
      { add: (location) => this.#found(location), remove: (end) => end() },
      RESCANS_FOR_ALL_HIERARCHIES,
    );
    this.#followers.push(follower);
  }

  /** Returns a function that ends its workload. */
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
    return this.#add(describeCgroup(location.path), { kind: 'cgroup', name: location.path, cgroups });
  }

  #addContainer(subject: Subject): void {
    this.#add({ ...describeOwn(subject.name, subject.cgroups), kind: 'container' }, subject);
  }

  #addProcess(subject: Subject, spec: TargetSpec): void {
    const { kind, name, process } = subject;
    const id = `${kind}:${process?.pid}`;
    if (!this.#isLive(id))
      this.#add({ kind: 'process', names: { id, name }, pid: process?.pid }, subject, spec);
  }

  /** The host is exported in place of the root cgroup, which lacks most files. */
  #addHost(): void {
    this.#add({ kind: 'host', names: { id: '/' } }, hostSubject(), { host: true });
  }

  #add(description: Description, subject: Subject, spec: TargetSpec = sampledTarget(subject)): Workload {
    const registry = this.#registry;
    const { cgroups, process } = subject;
    const directories = directoriesIn(cgroups);
    const [directory] = directories;
    const startedAt = directory
      ? cgroupStartTime(directory)
      : process
        ? processStartTime(process.pid)
        : bootTime();
    // With the spread first, V8 would give each description a shape of its own, which slows every page.
    const workload = registry.create({ startedAt, ...description });
    const probe = new WorkloadProbe(subject, LIMITS_LAST_MS);
    // A pod's network is its sandbox's.
    const hasNetwork = description.kind === 'container' && (description.names.container ?? 'POD') === 'POD';
    let stopOomWatch: (() => void) | undefined;
    for (const each of directories) this.#byDirectory.set(each, workload);
    registry.start(workload, {
      spec,
      subject,
      read: async () => {
        const measurement = await probe.read();
        if (!measurement) return registry.end(workload);
        if (!registry.live.has(workload)) return;
        workload.update(measurement);
        if (cgroups?.memory && Number.isFinite(measurement.values[MEMORY_LIMIT]))
          stopOomWatch ??= watchOomKills(cgroups.memory, (kills) => workload.noteOomKills(kills));
        const network =
          subject.kind === 'host'
            ? subject
            : hasNetwork && directory && this.#networks.claim(workload, directory);
        if (network) await readInterfaces(workload, network);
      },
      close: () => {
        probe.close();
        stopOomWatch?.();
        if (hasNetwork) this.#networks.release(workload);
        for (const each of directories)
          if (this.#byDirectory.get(each) === workload) this.#byDirectory.delete(each);
      },
    });
    return workload;
  }
}
