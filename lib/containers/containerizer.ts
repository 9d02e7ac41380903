import { EventEmitter } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { type Controller, directoriesOf } from '../cgroup/cgroups.js';
import { describeObstacle } from '../cgroup/obstacles.js';
import type { SiteOptions } from '../cgroup/parent-cgroups.js';
import { asIsometerError, IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { allSettledOrThrow, errorsOf, ignore, keepingAlive } from '../common/promises.js';
import { signalNumber } from '../common/signals.js';
import type { Isolator, Limitation, Warn } from '../isolators/isolator.js';
import { createIsolators, type IsolationOptions } from '../isolators/registry.js';
import {
  type Allotment,
  type Limits,
  parseAllotment,
  type Requests,
  type ResolvedLimits,
} from '../resources/limits.js';
import type { WorkloadTarget } from '../sampling/target.js';
import { removeRemains } from './checkpoints/orphans.js';
import { NOTHING_RECOVERED, type RecoveryReport, recover } from './checkpoints/recover.js';
import type { Container, ContainerOutcome, ContainerState } from './container.js';
import { ContainerizerContext } from './context.js';
import { checkId, parentOf } from './ids.js';
import { launch } from './launch.js';
import { type LaunchConfig, parseLaunchConfig, refuseResourcesOfSharer } from './launch-config.js';
import type { MergedUsage } from './merge-usage.js';
import { ContainerRegistry } from './registry.js';
import type { Termination } from './termination.js';

export interface ContainerizerOptions extends IsolationOptions, SiteOptions {
  /** With one, containers outlive this process and can be recovered. Without, they die with it. */
  workDir?: string;
}

/** @internal */
export const CONTAINERIZER_OPTIONS = [
  'isolation',
  'isolators',
  'perf',
  'gpu',
  'capCpuRequests',
  'limitSwap',
  'cgroup',
  'cgroupRoot',
  'workDir',
];

export interface ContainerizerEvents {
  launched: [event: { id: string; pid: number }];
  limitation: [event: Limitation & { id: string }];
  terminated: [termination: Termination];
  /** Something failed, such as a sample, and isometer carried on. */
  warning: [message: string];
}

/** What `launch` returns. Disposing of it destroys the container, unless it was `alreadyLaunched`. */
export interface ContainerHandle extends AsyncDisposable {
  readonly id: string;
  /** The first process. */
  readonly pid: number;
  /** A container of this id was live, so nothing was launched, and this stands for that one. */
  readonly alreadyLaunched: boolean;
  /** Lets `monitor` take this handle as a target. */
  readonly target: WorkloadTarget;
  /** Only for those that were `'pipe'`. */
  readonly stdin?: Writable;
  readonly stdout?: Readable;
  readonly stderr?: Readable;
  /** These two stay with this container, and can be called at any time, even after its id is reused. */
  wait(): Promise<Termination>;
  destroy(): Promise<Termination>;
}

/** `timestamp` is in milliseconds since the epoch. */
export type ContainerUsage = MergedUsage & Allotment & { readonly timestamp: number };

export interface ContainerStatus extends Allotment {
  readonly id: string;
  readonly state: ContainerState;
  readonly pid?: number;
  readonly command: readonly string[];
  /** The directories of its own cgroups. */
  readonly cgroups: readonly string[];
  readonly sandbox?: string;
  /** Lets `monitor` take this status as a target. */
  readonly target: WorkloadTarget;
  /** What each isolator's `status` returned, by its name. */
  readonly isolators: Readonly<Record<string, unknown>>;
}

/** @internal */
export interface ContainerOverview {
  readonly id: string;
  readonly state: ContainerState;
  readonly pid?: number;
  readonly allotment: Allotment;
}

/** After this many calls, the next ones wait for the work that is queued, so that a thousand at once do not stall the event loop. */
const CALLS_PER_TURN = 8;

interface Opened {
  readonly context: ContainerizerContext;
  readonly report: RecoveryReport;
}

/** Launches, measures, resizes and destroys containers. docs/containers.md is its manual. */
export class Containerizer extends EventEmitter<ContainerizerEvents> implements AsyncDisposable {
  /** @internal */
  failedDestroys = 0;
  readonly #options: ContainerizerOptions;
  readonly #registry = new ContainerRegistry({
    terminated: ({ termination, failure }) => {
      if (failure) this.failedDestroys++;
      this.#announce(() => this.emit('terminated', termination));
    },
    erase: (id) => this.#erase(id),
  });
  readonly #warn: Warn = (message, id) =>
    this.#announce(() => this.emit('warning', id === undefined ? message : `container "${id}": ${message}`));
  #isolators: readonly Isolator[];
  #opened: Promise<Opened> | undefined;
  #calls = 0;
  #closed: Promise<void> | undefined;

  constructor(options: ContainerizerOptions = {}) {
    super();
    checkOptionNames(options, CONTAINERIZER_OPTIONS, 'the options of Containerizer');
    if (options.workDir === '') throw invalidArgument('workDir is empty. Give a path, or leave it out.');
    this.#options = { ...options };
    this.#isolators = createIsolators(options, this.#warn);
  }

  /** Takes over what an earlier process left in the work directory. Every other method does this first. */
  async recover(): Promise<RecoveryReport> {
    return (await this.#ready()).report;
  }

  /** Resolves once the command is running. An id such as `a.b` nests the container in `a`. */
  async launch(id: string, config: LaunchConfig): Promise<ContainerHandle> {
    checkId(id);
    const spec = parseLaunchConfig(id, config);
    const { context } = await this.#ready();
    const fault = this.#registry.damaged.get(id);
    if (fault)
      throw new IsometerError(
        'DAMAGED_CHECKPOINT',
        `container "${id}" may still run: ${fault}. Remove it first.`,
      );
    const existing = this.#registry.live.get(id);
    const container = existing ?? launch(context, this.#registry, id, spec);
    await keepingAlive(container.launched);
    const handle = this.#handleOf(container, existing !== undefined);
    if (!existing) this.#announce(() => this.emit('launched', { id, pid: handle.pid }));
    return handle;
  }

  /** Resolves when the container has ended and is gone, or with nothing for an unknown id. */
  async wait(id: string): Promise<Termination | undefined> {
    await this.#ready(id);
    const outcome = this.#registry.live.get(id)?.outcome ?? this.#registry.finished(id);
    return outcome && this.#claim(outcome);
  }

  /** @internal Like `wait`, but the termination is kept until `release`, and a failed destroy is not thrown. */
  async peek(id: string): Promise<ContainerOutcome | undefined> {
    await this.#ready(id);
    return this.#registry.live.get(id)?.outcome ?? this.#registry.finished(id);
  }

  /** @internal */
  release(outcome: ContainerOutcome): Promise<void> {
    // After `close`, the work directory may be another process's.
    if (this.#closed) return Promise.resolve();
    const { id } = outcome.termination;
    const isNested = parentOf(id) !== undefined && this.#registry.finished(id) === outcome;
    return isNested ? this.#registry.forget(id) : this.#registry.claim(outcome);
  }

  /** Kills every process of the container and of those nested in it. Resolves like `wait`. */
  async destroy(id: string): Promise<Termination | undefined> {
    await this.#ready(id);
    const outcome = this.#registry.live.get(id)?.destroy() ?? this.#registry.finished(id);
    return outcome && this.#claim(outcome);
  }

  /** Signals the first process only. Resolves with false for an unknown id. */
  async kill(id: string, signal: string | number = 'SIGTERM'): Promise<boolean> {
    const number = signalNumber(signal);
    await this.#ready(id);
    const container = this.#registry.live.get(id);
    await container?.signal(number);
    return container !== undefined;
  }

  async usage(id: string): Promise<ContainerUsage> {
    await this.#ready(id);
    const container = this.#require(id);
    const usage = await keepingAlive(container.usage());
    return { timestamp: Date.now(), ...usage, ...structuredClone(container.allotment) };
  }

  async status(id: string): Promise<ContainerStatus> {
    const { context } = await this.#ready(id);
    const container = this.#require(id);
    const isolators = await container.isolators.status();
    const { state, pid, setup, info, allotment } = container;
    const cgroups = directoriesOf(info.cgroups).map(({ path }) => path);
    const sandbox = context.work?.sandboxOf(id);
    return {
      id,
      state,
      pid,
      command: [...setup.command],
      ...structuredClone(allotment),
      cgroups,
      sandbox,
      target: container.target,
      isolators,
    };
  }

  /** Changes the requests and limits that are named, or none if it fails. Does nothing for an unknown id. */
  async update(id: string, change: { requests?: Requests; limits?: Limits }): Promise<void> {
    checkOptionNames(change, ['requests', 'limits'], 'the options of update');
    const allotment = parseAllotment(change);
    await this.#ready(id);
    const container = this.#registry.live.get(id);
    if (!container) return;
    if (parentOf(id) && directoriesOf(container.info.cgroups).length === 0)
      refuseResourcesOfSharer(id, allotment);
    await keepingAlive(container.update(allotment));
  }

  /** The ids of the live containers, parents first. */
  async list(): Promise<string[]> {
    await this.#ready();
    return [...this.#registry.live.keys()];
  }

  /** @internal Like `list`, with what is known without asking an isolator. */
  overview(): ContainerOverview[] {
    return Array.from(this.#registry.live.values(), ({ id, state, pid, allotment }) => ({
      id,
      state,
      pid,
      allotment,
    }));
  }

  /** @internal Whether a limit would be enforced. There is no obstacle if its isolator is merely left out. */
  async holdOn(limit: keyof ResolvedLimits, controller: Controller) {
    const { parents, obstacles } = (await this.#ready()).context.cgroup.asParent;
    if (!this.#isolators.some(({ enforces }) => enforces?.includes(limit))) return { enforced: false };
    const obstacle = obstacles[controller];
    return parents[controller]
      ? { enforced: true }
      : { enforced: false, obstacle: obstacle && describeObstacle(obstacle) };
  }

  /** @internal Keeps its termination, and spares one that may still run. Nothing is launched after `isDue` is asked. */
  async removeSandboxIf(id: string, isDue: () => boolean): Promise<boolean> {
    const { context } = await this.#ready(id);
    const registry = this.#registry;
    if (registry.live.has(id) || registry.damaged.has(id) || registry.finished(id)?.failure || !isDue())
      return false;
    await this.#removeSandbox(context, id);
    return true;
  }

  /** Deletes the termination and the sandbox of a container that has ended. One that is damaged is killed. */
  async remove(id: string): Promise<void> {
    const { context } = await this.#ready(id);
    const registry = this.#registry;
    if (registry.live.has(id))
      throw new IsometerError('CONTAINER_RUNNING', `container "${id}" is live. Destroy it first.`);
    if (parentOf(id) && !registry.finished(id) && !registry.damaged.has(id)) this.#require(id);
    const { work } = context;
    if (work && registry.damaged.has(id)) await removeRemains(work, id, context.cgroupsAbove(id, registry));
    await allSettledOrThrow([registry.forget(id), this.#removeSandbox(context, id)]);
  }

  /** Destroys every container, or with a work directory leaves them running for the next `recover`. */
  close(): Promise<void> {
    this.#closed ??= keepingAlive(this.#shutDown());
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Not async, so that calls made in one turn take effect in the order in which they were made. */
  #ready(...id: [string] | []): Promise<Opened> {
    if (id.length > 0) checkId(id[0]);
    if (this.#closed) throw new IsometerError('CLOSED', 'the containerizer is closed. Make a new one.');
    this.#opened ??= keepingAlive(this.#open());
    if (++this.#calls % CALLS_PER_TURN === 0)
      this.#opened = this.#opened.then((opened) => opened.context.pacer.caughtUp().then(() => opened));
    return this.#opened;
  }

  async #open(): Promise<Opened> {
    let context: ContainerizerContext | undefined;
    try {
      context = await ContainerizerContext.open(this.#options, this.#isolators, {
        warn: this.#warn,
        limited: (id, limitation) => this.#announce(() => this.emit('limitation', { ...limitation, id })),
      });
      return {
        context,
        report: context.work ? await recover(context, context.work, this.#registry) : NOTHING_RECOVERED,
      };
    } catch (error) {
      // The next call starts afresh.
      await context?.close();
      if (context) this.#isolators = createIsolators(this.#options, this.#warn);
      this.#opened = undefined;
      throw asIsometerError(error, 'RECOVERY_FAILED', 'cannot start the containerizer');
    }
  }

  async #shutDown(): Promise<void> {
    const context = (await this.#opened?.catch(ignore))?.context;
    if (!context) return errorsOf(this.#isolators.map(async (isolator) => isolator.close?.())).then(ignore);
    const containers = [...this.#registry.live.values()];
    const outcomes = await Promise.all(
      containers.map((each) => (context.work ? each.detach() : each.destroy())),
    );
    await Promise.all(containers.map(({ launched }) => launched.catch(ignore)));
    await this.#registry.close();
    await context.close();
    const failure = outcomes.find((outcome) => outcome?.failure)?.failure;
    if (failure) throw failure;
  }

  #require(id: string): Container {
    const container = this.#registry.live.get(id);
    if (container) return container;
    const advice = this.#registry.finished(id) ? ': it has ended, and wait() gives its final usage' : '';
    throw new IsometerError('UNKNOWN_CONTAINER', `unknown container "${id}"${advice}`);
  }

  /** It returns before the record is erased, so that a crash in between repeats a termination and loses none. */
  async #claim(pending: ContainerOutcome | Promise<ContainerOutcome>): Promise<Termination> {
    const outcome = await keepingAlive(Promise.resolve(pending));
    void this.#registry.claim(outcome);
    if (outcome.failure) throw outcome.failure;
    return outcome.termination;
  }

  /** A new container of that id waits for it. */
  #removeSandbox({ work }: ContainerizerContext, id: string): Promise<void> {
    const removal = this.#registry.tidied(id).then(() => work?.removeSandbox(id));
    void this.#registry.tidy(id, () => removal.catch(ignore));
    return removal.catch((error) => {
      throw asIsometerError(error, 'WORK_DIR_FAILED', `cannot remove the sandbox of container "${id}"`);
    });
  }

  async #erase(id: string): Promise<void> {
    const work = (await this.#opened?.catch(ignore))?.context.work;
    await work?.removeRuntime(id).catch((error) => this.#warn(messageOf(error), id));
  }

  #handleOf(container: Container, alreadyLaunched: boolean): ContainerHandle {
    const { id, pipes, supervisor } = container;
    const destroy = () => this.#claim(container.destroy());
    return {
      id,
      pid: supervisor.progress.pid,
      alreadyLaunched,
      target: container.target,
      stdin: pipes.stdin,
      stdout: pipes.stdout,
      stderr: pipes.stderr,
      wait: () => this.#claim(container.outcome),
      destroy,
      [Symbol.asyncDispose]: async () => (alreadyLaunched ? undefined : destroy().then(ignore)),
    };
  }

  /** Outside the lifecycle, which a listener that throws must not interrupt. */
  #announce(emit: () => void): void {
    queueMicrotask(emit);
  }
}
