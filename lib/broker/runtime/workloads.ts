import { obstructionOf } from '../../cgroup/obstacles.js';
import { codeOf, messageOf } from '../../common/errors.js';
import { type Deferred, defer, ignore } from '../../common/promises.js';
import type { RecoveryReport } from '../../containers/checkpoints/recover.js';
import type { Containerizer } from '../../containers/containerizer.js';
import { rootOf } from '../../containers/ids.js';
import type { LaunchConfig } from '../../containers/launch-config.js';
import type { Termination } from '../../containers/termination.js';
import type { Warn } from '../../isolators/isolator.js';
import { withMounts } from '../../isolators/volume.js';
import type { Requests } from '../../resources/limits.js';
import { MEASURE_ONLY } from '../enforcement.js';
import { isBrokerContainer } from '../machine/container-ids.js';
import type { ExecutorLaunch, TaskLaunch } from '../machine/context.js';
import { describeVolume } from '../machine/conversions.js';
import type { ContainerEnding } from '../machine/last-update.js';
import type { StateMachine } from '../machine/machine.js';
import type { Sandboxes } from './sandboxes.js';

/** A group's container only has to outlast its tasks. */
const EXECUTOR_COMMAND = ['sleep', '2147483647'];

/** One of the broker's containers, from before its launch until the machine has been told of its end. */
class Watched {
  /** Settles, without rejecting, when its launch is over. */
  launched: Promise<unknown> = Promise.resolve();
  readonly gone: Deferred<ContainerEnding> = defer();
  reported: Promise<void> = Promise.resolve();

  isStopping = false;
  /** Its checkpoint is unreadable, so it can only be given up. */
  isDamaged = false;
}

function faultOf(error: unknown, during: 'launch' | 'update'): ContainerEnding['fault'] {
  const code = codeOf(error);
  const message = messageOf(error);
  const lacksCgroup = obstructionOf(error)?.limit === 'memoryBytes';
  return { during, code, message: lacksCgroup ? `${message} ${MEASURE_ONLY}` : message };
}

export interface WorkloadParts {
  readonly containerizer: Containerizer;
  readonly machine: StateMachine;
  readonly sandboxes: Sandboxes;
  readonly warn: Warn;
  /** Resolves when the machine's changes so far are on disk. */
  synced(): Promise<void>;
}

/** Runs the machine's containers, and tells it how they fare. */
export class Workloads {
  readonly #parts: WorkloadParts;
  readonly #watched = new Map<string, Watched>();
  /** Reports that have begun, which closing has to wait for. */
  readonly #reporting = new Set<Promise<void>>();
  #closed = false;
  readonly #onTerminated = (termination: Termination) => {
    const watched = this.#watched.get(termination.id);
    // A launch that fails has a termination too, but its error says more.
    void watched?.launched.then(() => watched.gone.resolve({ termination }));
  };

  constructor(parts: WorkloadParts) {
    this.#parts = parts;
    parts.containerizer.on('terminated', this.#onTerminated);
  }

  /** Takes up the containers of an earlier process. Resolves once those that have ended are reported. */
  async adopt({ running, ended, damaged }: RecoveryReport): Promise<void> {
    const { live, executors } = this.#parts.machine.books.tasks;
    const adopted = [...live.keys(), ...executors.keys()].map((id) => ({ id, watched: this.#watch(id) }));
    const stillLive = new Set(await this.#parts.containerizer.list());
    const takeUp = async ({ id, watched }: (typeof adopted)[number]) => {
      watched.isDamaged = damaged.some((each) => each.id === id);
      if (watched.isDamaged)
        return this.#parts.warn(`container "${id}" is damaged. It keeps its resources until it is killed`);
      if (stillLive.has(id))
        return this.#parts.machine.running(
          id,
          (await this.#parts.containerizer.status(id).catch(ignore))?.pid,
        );
      watched.gone.resolve({});
      if (!damaged.some((each) => rootOf(each.id) === id)) await watched.reported;
    };
    const isStray = (id: string) => isBrokerContainer(id) && id === rootOf(id) && !this.#watched.has(id);
    for (const id of running.filter(isStray))
      this.#parts.warn(`container "${id}" runs, but is of no task that is on record`);
    // These were reported just before a crash.
    const claims = ended.filter(isStray).map((id) => this.#parts.containerizer.wait(id).catch(ignore));
    await Promise.all([...claims, ...adopted.map(takeUp)]);
  }

  launch(tasks: readonly TaskLaunch[], executor: ExecutorLaunch | undefined): void {
    const housed = executor && this.#house(executor);
    for (const task of tasks) {
      const watched = this.#watch(task.containerId);
      const steps = async (): Promise<ContainerEnding | undefined> => {
        const fault = await housed;
        if (fault || watched.isStopping) return { fault };
        await this.#start(task);
      };
      watched.launched = steps()
        .catch((error): ContainerEnding => ({ fault: faultOf(error, 'launch') }))
        .then((ending) => ending && watched.gone.resolve(ending));
    }
  }

  shrink(containerId: string, requests: Requests): void {
    this.#afterLaunch(containerId, () => this.#parts.containerizer.update(containerId, { requests }));
  }

  stop(containerId: string, how: 'terminate' | 'destroy'): void {
    const watched = this.#watched.get(containerId);
    if (!watched) return;
    watched.isStopping = true;
    this.#afterLaunch(containerId, async () => {
      if (watched.isDamaged)
        await this.#parts.containerizer.remove(containerId).then(() => watched.gone.resolve({}));
      else if (how === 'terminate') await this.#parts.containerizer.kill(containerId, 'SIGTERM');
      else await this.#parts.containerizer.destroy(containerId);
    });
  }

  /** Resolves when the machine has been told of the end of each, or this is closed. */
  async untilEnded(containerIds: readonly string[]): Promise<void> {
    await Promise.all(containerIds.map((id) => this.#watched.get(id)?.reported));
  }

  /** Leaves the containers running. */
  async close(): Promise<void> {
    await Promise.all([...this.#watched.values()].map(({ launched }) => launched));
    this.#closed = true;
    this.#parts.containerizer.off('terminated', this.#onTerminated);
    for (const { gone } of this.#watched.values()) gone.resolve({});
    await Promise.all(this.#reporting);
  }

  /** Launches or grows a group's container. Gives the fault if that fails. */
  #house({ containerId, isNew, user, requests, limits }: ExecutorLaunch): Promise<ContainerEnding['fault']> {
    const watched = isNew ? this.#watch(containerId) : this.#watched.get(containerId);
    const config: LaunchConfig = { command: EXECUTOR_COMMAND, user, requests, limits };
    const steps = async () => {
      await watched?.launched;
      await (isNew
        ? this.#parts.containerizer.launch(containerId, config)
        : this.#parts.containerizer.update(containerId, { requests, limits }));
    };
    const housed = steps().then(ignore, (error) => {
      const fault = faultOf(error, isNew ? 'launch' : 'update');
      if (isNew) watched?.gone.resolve({ fault });
      return fault;
    });
    if (watched) watched.launched = housed;
    return housed;
  }

  async #start(task: TaskLaunch): Promise<void> {
    const { containerId, config, volumes } = task;
    const unmade = volumes.find((use) => !this.#parts.machine.books.volumes.find(use)?.made);
    if (unmade) throw new Error(`${describeVolume(unmade)} could not be made.`);
    this.#parts.machine.starting(containerId);
    const mounts = await this.#parts.sandboxes.furnish(task);
    const env = { ...config.env, MESOS_SANDBOX: this.#parts.sandboxes.pathOf(containerId) };
    const { pid } = await withMounts(containerId, mounts, () =>
      this.#parts.containerizer.launch(containerId, { ...config, env }),
    );
    this.#parts.machine.running(containerId, pid);
  }

  #afterLaunch(containerId: string, action: () => Promise<unknown>): void {
    void this.#watched
      .get(containerId)
      ?.launched.then(() => (this.#closed ? undefined : action()))
      .catch((error) => this.#parts.warn(`container "${containerId}": ${messageOf(error)}`));
  }

  #watch(containerId: string): Watched {
    const watched = new Watched();
    this.#watched.set(containerId, watched);
    watched.reported = watched.gone.promise.then(async (ending) => {
      // Releasing a root's termination erases those of its children.
      if (this.#parts.machine.books.tasks.executors.has(containerId))
        await this.#untilChildrenEnded(containerId);
      if (this.#closed) return;
      const report = this.#report(containerId, ending);
      this.#reporting.add(report);
      await report;
      this.#reporting.delete(report);
      this.#watched.delete(containerId);
    });
    return watched;
  }

  #untilChildrenEnded(root: string): Promise<void> {
    return this.untilEnded([...this.#watched.keys()].filter((id) => id.startsWith(`${root}.`)));
  }

  async #report(containerId: string, ending: ContainerEnding): Promise<void> {
    const { containerizer, machine, sandboxes, warn, synced } = this.#parts;
    await sandboxes.vacate(containerId, machine.books.tasks.live.get(containerId)?.volumes ?? []);
    const outcome = await containerizer.peek(containerId).catch(ignore);
    if (outcome?.failure) warn(outcome.failure.message);
    // A framework may try a launch that fails over and over.
    if (ending.fault) await containerizer.removeSandboxIf(containerId, () => true).catch(ignore);
    const own = ending.fault ? undefined : (outcome?.termination ?? ending.termination);
    machine.ended(containerId, { ...ending, termination: own && (await this.#withGroupLimitation(own)) });
    // Only now, so that no crash loses the exit status.
    if (outcome) await synced().then(() => containerizer.release(outcome), ignore);
  }

  /** A task in a group can be killed for a limit that only the group's container knows of. */
  async #withGroupLimitation(termination: Termination): Promise<Termination> {
    const { containerizer, machine } = this.#parts;
    const root = rootOf(termination.id);
    const executor = machine.books.tasks.executors.get(root);
    const isUnexplained = termination.limitation === null && termination.signal === 'SIGKILL';
    if (!executor || root === termination.id || !isUnexplained) return termination;
    // The task's exit can be noticed before the group's OOM is.
    const usage = await containerizer.usage(root).catch(ignore);
    const isLive = containerizer.overview().some(({ id }) => id === root);
    const group = isLive ? undefined : (await containerizer.peek(root).catch(ignore))?.termination;
    if (group?.limitation) return { ...termination, limitation: group.limitation, message: group.message };
    if (!executor.sharesCgroups || !usage?.memory?.oomKills) return termination;
    return { ...termination, limitation: 'memory', message: 'Memory limit exceeded by the group' };
  }
}
