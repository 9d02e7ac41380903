import type { Cgroups, Controller } from '../cgroup/cgroups.js';
import type { Obstacles } from '../cgroup/obstacles.js';
import type { Mount } from '../launcher/mounts.js';
import type { Command, ExitReport } from '../launcher/protocol.js';
import type { Usage } from '../metrics/usage.js';
import type { Allotment, ResolvedLimits } from '../resources/limits.js';
import type { GpuHolding } from './gpu/holding.js';
import type { Plan } from './plan.js';

type Awaitable<T> = T | Promise<T>;

/** Told of failures that isometer carries on from, such as a discarded sample, and of the container concerned. */
export type Warn = (message: string, containerId?: string) => void;

/** What an isolator knows of a container. */
export interface ContainerInfo {
  readonly id: string;
  /** Its own cgroups, which exist from before `prepare` until after `cleanup`. Empty if it has none. */
  readonly cgroups: Cgroups;
  /** Its requests and limits at launch, or at recovery. `update` brings later ones. */
  readonly allotment: Allotment;
  /** perf events to count for its whole life, in place of the containerizer's. */
  readonly events?: readonly string[];
  /** The directory that is its root, unless that is the host's. */
  readonly rootfs?: string;
  /** True under `run`: nothing joins the container, resizes it or recovers it. */
  readonly oneShot: boolean;
  /** @internal The GPUs that it holds, or its root does. This object changes as the container runs. */
  readonly gpus?: GpuHolding;
  /** @internal Why it lacks a cgroup for a controller. */
  readonly obstacles?: Obstacles;
  /** @internal */
  readonly plan: Plan;
  /** @internal What its launcher knows. This object changes as the container runs. */
  readonly supervision?: {
    readonly launcherPid?: number;
    readonly exit?: ExitReport;
    request?(commands: readonly Command[]): Promise<unknown>;
  };
}

export interface RecoveredContainer extends ContainerInfo {
  readonly pid: number;
}

export interface Limitation {
  /** `memory`, `pids`, `timeout`, `cpu-time`, or a name of the isolator's own. */
  readonly resource: string;
  readonly message: string;
  /** The limit is holding by itself: record it, and let the container run on. */
  readonly survivable?: boolean;
}

export interface LaunchAdditions {
  readonly env?: Readonly<Record<string, string>>;
  /** Directories to add to the end of variables such as PATH. */
  readonly searchPaths?: Readonly<Record<string, readonly string[]>>;
  /** Made in order, in a mount namespace of the container's own. That needs root. */
  readonly mounts?: readonly Mount[];
}

/** Confines or measures containers in one respect. docs/isolators.md gives the order of the calls. */
export interface Isolator {
  readonly name: string;
  /** Without this it gets no call about a nested container. `'own-cgroups'` is only those that do not share. */
  readonly supportsNesting?: boolean | 'own-cgroups';
  /** A limit that no isolator of a container enforces is refused. */
  readonly enforces?: readonly (keyof ResolvedLimits)[];
  /** The cgroups to make for a container, where this machine allows. */
  controllers?(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[];
  /** `orphans` are the ids of launches that were cut short. Each gets a `cleanup`. */
  recover?(containers: readonly RecoveredContainer[], orphans: readonly string[]): Awaitable<void>;
  /** Before the fork. */
  prepare?(id: string, container: ContainerInfo): Awaitable<LaunchAdditions | undefined> | Awaitable<void>;
  /** The first process exists, in its cgroups, and is held until every isolator has returned. */
  isolate?(id: string, pid: number): Awaitable<void>;
  /** Resolves when a limit is hit, which ends the container. */
  watch?(id: string): Promise<Limitation>;
  /** Asked once every process is dead, so that a limit is not missed when the exit is noticed first. */
  finalLimitation?(id: string): Awaitable<Limitation | undefined>;
  /** If any isolator fails, all are called again with the earlier allotment. */
  update?(id: string, allotment: Allotment): Awaitable<void>;
  /** Also called once after the last process has died and before `cleanup`, for the final figures. */
  usage?(id: string): Awaitable<Usage>;
  /** Anything that `Containerizer.status` should show, under this isolator's name. */
  status?(id: string): Awaitable<unknown>;
  /** Must succeed for an unknown id, on a repeat, and when `prepare` never ran. */
  cleanup?(id: string): Awaitable<void>;
  /** The containerizer is closing: release everything, and leave containers as they are. */
  close?(): Awaitable<void>;
}
