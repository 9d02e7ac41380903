import type { Cgroups, Controller } from '../cgroup/cgroups.js';
import type { Usage } from '../metrics/usage.js';

type Awaitable<T> = T | Promise<T>;

/** Told of failures that isometer carries on from, such as a discarded sample. */
export type Warn = (message: string) => void;

/** What an isolator knows of a container. */
export interface ContainerInfo {
  readonly id: string;
  /** Its own cgroups, which exist from before `prepare` until after `cleanup`. Empty if it has none. */
  readonly cgroups: Cgroups;
  /** perf events to count for its whole life, in place of the containerizer's. */
  readonly events?: readonly string[];
  /** True under `run`: nothing joins the container, resizes it or recovers it. */
  readonly oneShot: boolean;
}

export interface RecoveredContainer extends ContainerInfo {
  readonly pid: number;
}

export interface Limitation {
  /** `memory`, `pids`, `timeout`, `cpu-time`, or a name of the isolator's own. */
  readonly resource: string;
  readonly message: string;
}

export interface LaunchAdditions {
  readonly env?: Readonly<Record<string, string>>;
}

/** Confines or measures containers in one respect. docs/containers.md gives the order of the calls. */
export interface Isolator {
  readonly name: string;
  /** Without this, it gets no call about a nested container that shares its parent's cgroups. */
  readonly supportsNesting?: boolean;
  /** The cgroups to make for a container, where this machine allows. */
  controllers?(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[];
  recover?(containers: readonly RecoveredContainer[]): Awaitable<void>;
  /** Before the fork. */
  prepare?(id: string, container: ContainerInfo): Awaitable<LaunchAdditions | undefined> | Awaitable<void>;
  /** The first process exists, in its cgroups, and is held until every isolator has returned. */
  isolate?(id: string, pid: number): Awaitable<void>;
  /** Resolves when a limit is hit, which ends the container. */
  watch?(id: string): Promise<Limitation>;
  /** Also called once after the last process has died and before `cleanup`, for the final figures. */
  usage?(id: string): Awaitable<Usage>;
  /** Must succeed for an unknown id, on a repeat, and when `prepare` never ran. */
  cleanup?(id: string): Awaitable<void>;
  /** The containerizer is closing: release everything, and leave containers as they are. */
  close?(): Awaitable<void>;
}
