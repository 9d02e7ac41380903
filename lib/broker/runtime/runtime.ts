import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { withDeadline } from '../../common/deadline.js';
import { asIsometerError, codeOf, IsometerError, messageOf } from '../../common/errors.js';
import { type Deferred, defer, ignore } from '../../common/promises.js';
import type { Containerizer } from '../../containers/containerizer.js';
import type { Warn } from '../../isolators/isolator.js';
import type { Resources } from '../../resources/resources.js';
import type { Enforcement } from '../enforcement.js';
import type { FrameworkEvent, OperationResult } from '../events.js';
import type { Clock, Effect, Transaction } from '../machine/context.js';
import { describeVolume } from '../machine/conversions.js';
import { StateMachine } from '../machine/machine.js';
import type { VolumeRecord } from '../machine/records.js';
import { nameOf } from '../machine/volumes.js';
import type { Tuning } from '../options.js';
import { repeat } from './clock.js';
import { checkVolumeSizes } from './disk-check.js';
import { findEnforcement } from './find-enforcement.js';
import { Sandboxes, sweepSandboxes } from './sandboxes.js';
import { Store } from './store.js';
import { VolumeDirectories } from './volume-directories.js';
import { Workloads } from './workloads.js';

export interface RuntimeSetup extends Tuning {
  readonly containerizer: Containerizer;
  readonly workDir: string;
  readonly resources: Resources;
  readonly clock: Clock;
  readonly warn: Warn;
  deliver(connectionId: string, event: FrameworkEvent): void;
}

interface Parts {
  readonly store: Store;
  readonly records: ReadonlyMap<string, unknown>;
  readonly directories: VolumeDirectories;
  readonly sandboxes: Sandboxes;
  readonly enforcement: Enforcement;
  readonly running: ReadonlySet<string>;
}

const SLOWEST_SWEEP_MS = 3_600_000;
const FASTEST_SWEEP_MS = 100;
/** How long a kill waits to be on record. */
const STOP_PATIENCE_MS = 5000;

const isStop = (effect: Effect): effect is Extract<Effect, { type: 'terminate' | 'destroy' }> =>
  effect.type === 'terminate' || effect.type === 'destroy';

function notYetOnDisk(cause: IsometerError): IsometerError {
  return new IsometerError(
    'WORK_DIR_FAILED',
    `${cause.message}. The call takes effect if the file can be written before the broker stops.`,
    { cause },
  );
}

/** Joins the machine to the disk and to containers. Nothing is done or said before the change behind it is on disk. */
export class BrokerRuntime {
  readonly machine: StateMachine;
  readonly directories: VolumeDirectories;
  readonly containerizer: Containerizer;
  readonly enforcement: Enforcement;
  /** Why each operation that failed on disk did. */
  readonly causes = new WeakMap<OperationResult, unknown>();
  readonly #setup: RuntimeSetup;
  readonly #store: Store;
  readonly #sandboxes: Sandboxes;
  readonly #workloads: Workloads;
  readonly #closing = new AbortController();
  /** The effects that are still to be carried out, in order. */
  #effects: Promise<void>;
  readonly #adopted = defer<void>();
  /** By instance, the deletions of volumes that are ordered or under way. */
  readonly #deletions = new Map<string, Deferred<void>>();
  /** Those that the call in progress has ordered. */
  #ordered: Promise<void>[] | undefined;
  readonly #waiting = new Set<Deferred<void>>();

  static async open(setup: RuntimeSetup): Promise<BrokerRuntime> {
    const { containerizer } = setup;
    const report = await containerizer.recover();
    const workDir = await realpath(setup.workDir);
    const { store, records } = await Store.open(`${workDir}/broker/state.jsonl`);
    let runtime: BrokerRuntime | undefined;
    try {
      const directories = new VolumeDirectories(workDir);
      await directories.open();
      const enforcement = await findEnforcement(containerizer, directories.top);
      const mounts = enforcement.readOnly.enforced;
      await directories.setPassable(!mounts && process.geteuid?.() === 0);
      const sandboxes = new Sandboxes(workDir, directories, mounts);
      const running = new Set([...(await containerizer.list()), ...report.damaged.map(({ id }) => id)]);
      const trash = await directories.inTrash();
      runtime = new BrokerRuntime(setup, { store, records, directories, sandboxes, enforcement, running });
      for (const name of trash) void runtime.#purge(name).catch(ignore);
      await runtime.#whileWritable(runtime.#workloads.adopt(report)).finally(runtime.#adopted.resolve);
      await runtime.settled();
      runtime.#startChecks();
      return runtime;
    } catch (error) {
      await (runtime ?? store).close();
      const message = `cannot start the broker in ${workDir}: ${messageOf(store.failure ?? error)}`;
      throw new IsometerError(
        codeOf(error) === 'WORK_DIR_FAILED' ? 'WORK_DIR_FAILED' : 'RECOVERY_FAILED',
        message,
        { cause: error },
      );
    }
  }

  private constructor(
    setup: RuntimeSetup,
    { store, records, directories, sandboxes, enforcement, running }: Parts,
  ) {
    this.#setup = setup;
    this.#store = store;
    this.#sandboxes = sandboxes;
    this.#effects = this.#adopted.promise;
    this.directories = directories;
    this.enforcement = enforcement;
    this.containerizer = setup.containerizer;
    store.onFailure = (failure) => {
      setup.warn(`${failure.message}. The broker is paused until it can`);
      for (const waiter of this.#waiting) waiter.reject(notYetOnDisk(failure));
    };
    this.machine = new StateMachine(
      {
        clock: setup.clock,
        settings: {
          ...setup,
          enforcesReadOnly: enforcement.readOnly.enforced,
          sandboxOf: (id) => sandboxes.pathOf(id),
        },
        newId: randomUUID,
        commit: (batch) => this.#commit(batch),
      },
      { records, isRunning: (id) => running.has(id) },
    );
    this.#workloads = new Workloads({
      ...setup,
      machine: this.machine,
      sandboxes,
      synced: () => store.synced,
    });
  }

  /** Throws while the state cannot be written, so that a call which would have to be is refused and changes nothing. */
  requireWritable(): void {
    if (this.#store.failure) throw this.#store.failure;
  }

  /** Resolves when all that has happened so far is on disk, and its effects have begun. */
  settled(): Promise<void> {
    return this.#whileWritable(Promise.all([this.#store.synced, this.#effects]));
  }

  /** Runs a call of the machine. `deleted` resolves when the data of the volumes that it destroyed is gone. */
  tracking<T>(call: () => T): { value: T; deleted: Promise<unknown> } {
    const ordered: Promise<void>[] = [];
    this.#ordered = ordered;
    try {
      const value = call();
      const deleted = Promise.all(ordered);
      deleted.catch(ignore);
      return { value, deleted };
    } finally {
      this.#ordered = undefined;
    }
  }

  /** Resolves when the containers of removed frameworks, or of one of them, have ended. */
  untilAbandonedEnded(frameworkId?: string): Promise<void> {
    return this.#workloads.untilEnded(this.#abandoned(frameworkId));
  }

  /** Tasks run on, but for those of removed frameworks: nobody may come back to kill them. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#store.stopRetrying();
    this.machine.close();
    await this.#drain();
    for (const id of this.#abandoned()) this.#workloads.stop(id, 'destroy');
    await this.untilAbandonedEnded();
    await this.#workloads.close();
    await this.#drain();
    await Promise.allSettled([...this.#deletions.values()].map(({ promise }) => promise));
    await this.#store.close();
  }

  #abandoned(frameworkId?: string): string[] {
    const { tasks, frameworks } = this.machine.books;
    return [...tasks.live.values(), ...tasks.executors.values()]
      .filter(
        (each) =>
          !frameworks.members.has(each.frameworkId) && each.frameworkId === (frameworkId ?? each.frameworkId),
      )
      .map(({ containerId }) => containerId);
  }

  async #drain(): Promise<void> {
    for (let seen: Promise<void> | undefined; seen !== this.#effects; await seen) seen = this.#effects;
  }

  /** Rejects as soon as the state cannot be written, which `work` would wait out. */
  async #whileWritable(work: Promise<unknown>): Promise<void> {
    const waiter = defer<void>();
    this.#waiting.add(waiter);
    if (this.#store.failure) waiter.reject(notYetOnDisk(this.#store.failure));
    work.then(() => waiter.resolve(), waiter.reject);
    await waiter.promise.finally(() => this.#waiting.delete(waiter));
  }

  #commit({ changes, effects }: Transaction): void {
    this.#store.write(changes);
    for (const effect of effects) {
      if (effect.type !== 'delete-volume') continue;
      const deletion = defer<void>();
      this.#deletions.set(effect.volume.instance, deletion);
      this.#ordered?.push(deletion.promise);
    }
    const { synced } = this.#store;
    if (effects.some(isStop)) void this.#stopIfUnwritable(effects, synced);
    const carryOut = async () => {
      for (const effect of effects) await this.#carryOut(effect);
    };
    this.#effects = this.#effects
      .then(() => synced)
      .then(carryOut)
      .catch((error) => this.#giveUp(effects, error));
  }

  /** A task that has filled the disk, or stalled it, must not be safe from being killed. */
  async #stopIfUnwritable(effects: readonly Effect[], synced: Promise<void>): Promise<void> {
    try {
      await this.#whileWritable(withDeadline(synced, STOP_PATIENCE_MS, 'writing', { background: true }));
    } catch {
      for (const { containerId, type } of effects.filter(isStop)) this.#workloads.stop(containerId, type);
    }
  }

  /** The broker is closing, and a change never reached the disk. */
  #giveUp(effects: readonly Effect[], error: unknown): void {
    if (!this.#store.failure) this.#setup.warn(messageOf(error));
    for (const effect of effects) {
      if (effect.type === 'delete-volume') this.#deletions.get(effect.volume.instance)?.reject(error);
      if (effect.type === 'send' && effect.event.type === 'closed')
        this.#setup.deliver(effect.connectionId, effect.event);
    }
  }

  #carryOut(effect: Effect): Promise<void> | void {
    switch (effect.type) {
      case 'send':
        return this.#setup.deliver(effect.connectionId, effect.event);
      case 'warn':
        return this.#setup.warn(effect.message);
      case 'make-volume':
        return this.#makeVolume(effect.volume, effect.result);
      case 'delete-volume':
        return this.#deleteVolume(effect.volume);
      case 'launch':
        return this.#workloads.launch(effect.tasks, effect.executor);
      case 'shrink':
        return this.#workloads.shrink(effect.containerId, effect.requests);
      default:
        return this.#workloads.stop(effect.containerId, effect.type);
    }
  }

  async #makeVolume(volume: VolumeRecord, result: OperationResult | undefined): Promise<void> {
    const succeeded = await this.directories.make(volume).then(
      () => true,
      (error) => {
        const message = `cannot make ${describeVolume(nameOf(volume.resource))}: ${messageOf(error)}.`;
        if (result) Object.assign(result, { state: 'OPERATION_FAILED', message, converted: undefined });
        if (result) this.causes.set(result, error);
        this.#setup.warn(message);
        return false;
      },
    );
    this.machine.volumeMade(volume, succeeded);
    // Until it is on record as made, a restart would not trust what a task had put there.
    await this.#store.synced;
  }

  async #deleteVolume(volume: VolumeRecord): Promise<void> {
    const { instance } = volume;
    try {
      await this.directories.discard(volume);
      this.machine.volumeDeleted(volume);
      void this.#purge(instance).catch(ignore);
    } catch (cause) {
      const error = asIsometerError(
        cause,
        'WORK_DIR_FAILED',
        `cannot delete ${describeVolume(nameOf(volume.resource))}`,
      );
      this.#setup.warn(`${error.message}. The next start tries again`);
      this.#deletions.get(instance)?.reject(error);
      this.#deletions.delete(instance);
    }
  }

  async #purge(name: string): Promise<void> {
    const { signal } = this.#closing;
    const deletion = this.#deletions.get(name) ?? defer();
    this.#deletions.set(name, deletion);
    await this.directories.purge(name, signal).then(deletion.resolve, (error) => {
      if (!signal.aborted) this.#setup.warn(`${messageOf(error)}. The next start tries again`);
      deletion.reject(error);
    });
    this.#deletions.delete(name);
  }

  #startChecks(): void {
    const { clock, warn, diskCheckIntervalMs, keepSandboxesMs } = this.#setup;
    const { signal } = this.#closing;
    for (const name of this.machine.books.volumes.all().map(({ resource }) => nameOf(resource))) {
      const path = this.directories.pathOf(name);
      if (!existsSync(path)) warn(`the directory of ${describeVolume(name)}, ${path}, is missing`);
    }
    repeat(clock, diskCheckIntervalMs, signal, () =>
      checkVolumeSizes(this.machine, this.directories, signal, warn),
    );
    const sweep = () =>
      sweepSandboxes(this, this.#sandboxes, clock.date() - keepSandboxesMs, signal, warn).catch((error) =>
        warn(messageOf(error)),
      );
    // At once too: a process may never live until the first pause is over.
    void sweep();
    repeat(clock, Math.max(Math.min(keepSandboxesMs, SLOWEST_SWEEP_MS), FASTEST_SWEEP_MS), signal, sweep);
  }
}
