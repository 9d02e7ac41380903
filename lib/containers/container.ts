import type { Controller } from '../cgroup/cgroups.js';
import type { CgroupMembership } from '../cgroup/membership.js';
import { asIsometerError, IsometerError, messageOf } from '../common/errors.js';
import { defer, errorsOf, ignore } from '../common/promises.js';
import { type GpuGrant, GpuHolding } from '../isolators/gpu/holding.js';
import type { ContainerInfo, Isolator, Limitation, Warn } from '../isolators/isolator.js';
import { NOTICES } from '../launcher/failure.js';
import type { Command, ExitReport } from '../launcher/protocol.js';
import { hasTrait } from '../metrics/method.js';
import { type Allotment, combineAllotments } from '../resources/limits.js';
import type { WorkloadTarget } from '../sampling/target.js';
import type { CpuFloor } from './checkpoints/cpu-floor.js';
import { UnsavedTermination } from './checkpoints/unsaved-termination.js';
import { watchCpuTime } from './cpu-time-limit.js';
import { IsolatorChain } from './isolator-chain.js';
import { type MergedUsage, mergeUsage } from './merge-usage.js';
import type { Pacer } from './pacer.js';
import { Pipes } from './pipes.js';
import { Supervisor } from './supervisor.js';
import { describeLimit, LimitationLog, type Termination, toTermination } from './termination.js';
import type { User } from './user.js';

const PATIENCE_FOR_CAUSE_MS = 3000;

export type ContainerState = 'preparing' | 'isolating' | 'running' | 'destroying';

/** Keeps a container on disk, so that it can be recovered. */
export interface Journal {
  /** The launcher's socket and exit file go here. */
  readonly directory: string;
  /** The named pipe through which the launcher relays standard error, and the log in the sandbox that it goes to. */
  readonly stderr: { readonly pipe: string; readonly log: string };
  readonly cpuFloor: CpuFloor;
  /** `pending` is an update that is about to be applied. */
  save(container: Container, pending?: Allotment): Promise<void>;
  saveTermination(termination: Termination): Promise<void>;
  /** Nothing of the container is left but its termination. */
  close(): Promise<void>;
}

/** Watches a container from outside, as a recording does. The container waits for both steps. */
export interface ContainerObserver {
  /** Those that it would like a run to have a cgroup for. */
  readonly controllers?: readonly Controller[];
  /** The first process is confined, and held before exec. If this fails, so does the launch. */
  begin(target: WorkloadTarget): Promise<void>;
  /** Every process is dead, and the cgroups are still there to be read. It is called after a failed launch too. */
  end(): Promise<void>;
}

export interface ContainerSetup {
  readonly info: Omit<ContainerInfo, 'cgroups' | 'supervision' | 'gpus'>;
  readonly command: readonly string[];
  readonly membership: CgroupMembership;
  readonly isolators: readonly Isolator[];
  readonly observers?: readonly ContainerObserver[];
  readonly warn: Warn;
  readonly parent?: Container;
  /** The GPUs that a recovered container held. */
  readonly gpus?: GpuGrant;
  readonly thawTarget?: string;
  readonly journal?: Journal;
  readonly pacer?: Pacer;
  readonly onLimitation?: (limitation: Limitation) => void;
}

/** How a container ended, and the error if its destroy failed. */
export interface ContainerOutcome {
  readonly termination: Termination;
  readonly failure?: IsometerError;
  readonly unsaved?: UnsavedTermination;
}

/** One container, from its launch or recovery to its termination. start.ts has the steps of a launch. */
export class Container {
  readonly id: string;
  readonly setup: ContainerSetup;
  readonly info: ContainerInfo;
  readonly isolators: IsolatorChain;
  readonly supervisor: Supervisor;
  /** The commands that its launcher gets first, as does any launcher that takes over. */
  readonly standingOrders: readonly Command[];
  readonly children = new Set<Container>();
  state: ContainerState = 'preparing';
  allotment: Allotment;
  user: User | undefined;
  pipes = new Pipes();
  /** Settles with its launch, for those who launch the same id meanwhile. */
  launched: Promise<void> = Promise.resolve();
  readonly #outcome = defer<ContainerOutcome>();
  /** The launch and the updates, one after another. A destroy waits for them. */
  #changes: Promise<unknown> = Promise.resolve();
  readonly #limitations: LimitationLog;
  /** The update that is being applied. */
  #pending: Allotment | undefined;
  #note: string | undefined;
  #knownTermination: Termination | undefined;
  #stopCpuTimeWatch: (() => void) | undefined;
  #detached = false;

  constructor(setup: ContainerSetup) {
    const { info, membership, journal, thawTarget } = setup;
    this.id = info.id;
    this.setup = setup;
    this.#limitations = new LimitationLog(setup.onLimitation);
    this.allotment = info.allotment;
    this.isolators = new IsolatorChain(this.id, setup.isolators, setup.warn);
    this.standingOrders = [
      ...(thawTarget ? [['thaw-into', thawTarget] satisfies Command] : []),
      ...(journal
        ? ([
            ['relay', journal.stderr.pipe, journal.stderr.log],
            ['persist', journal.directory],
          ] satisfies Command[])
        : []),
    ];
    this.supervisor = new Supervisor({
      cgroups: membership.cgroups,
      standingOrders: this.standingOrders,
      limits: () => this.allotment.limits,
    });
    this.supervisor.onLimited = (resource) =>
      this.#limitations.record(describeLimit(resource, this.allotment.limits));
    this.supervisor.onNotice = (notice) => setup.warn(NOTICES[notice], this.id);
    // A launch writes its first checkpoint later, before the command starts.
    const checkpoint = async () => this.#pending && journal?.save(this, this.#pending);
    const gpus = setup.parent?.info.gpus ?? new GpuHolding(checkpoint, setup.gpus);
    this.info = { ...info, cgroups: membership.cgroups, supervision: this.supervisor, gpus };
    setup.parent?.children.add(this);
  }

  get pid(): number | undefined {
    return this.supervisor.progress.pid || undefined;
  }

  /** What `monitor` needs to watch it. */
  get target(): WorkloadTarget {
    const { launcherPid } = this.supervisor;
    return {
      name: this.id,
      cgroups: this.info.cgroups,
      pid: launcherPid ?? this.pid,
      rootIsLauncher: launcherPid !== undefined,
    };
  }

  /** Resolves once the container has ended and all of it is gone. */
  get outcome(): Promise<ContainerOutcome> {
    return this.#outcome.promise;
  }

  /** Runs the steps of a launch. If one fails, those before it are undone before this rejects. */
  async launch(steps: () => Promise<void>): Promise<void> {
    try {
      await this.#enqueue(steps);
      this.#run();
    } catch (cause) {
      const error = asIsometerError(cause, 'LAUNCH_FAILED', `cannot launch container "${this.id}"`);
      await this.destroy(error.message);
      throw error;
    }
  }

  /** Carries on with a recovered container. `termination` is known if the last owner had begun to destroy it. */
  resume({ termination, note }: { termination?: Termination; note?: string }): void {
    this.#knownTermination = termination;
    this.#note = note;
    this.isolators.activate(this.info);
    this.watch();
    this.#run();
  }

  /** Throws if the launch should go no further. */
  proceed(state: ContainerState = this.state): void {
    if (this.state === 'destroying') {
      const reason =
        this.#note ?? this.#limitations.decisive?.message ?? 'it was destroyed before its command started';
      throw new IsometerError('CONTAINER_DESTROYED', `container "${this.id}" was not launched: ${reason}`);
    }
    this.state = state;
  }

  watch(): void {
    this.isolators.watch(
      (limitation) => this.#limited(limitation),
      (message) => void this.destroy(message),
    );
  }

  async usage(): Promise<MergedUsage> {
    if (this.state === 'preparing' || this.state === 'isolating') {
      return mergeUsage([
        { unavailable: { cpu: 'the command has not started', memory: 'the command has not started' } },
      ]);
    }
    const usage = this.state === 'running' ? await this.#paced(() => this.#usageIfRunning()) : undefined;
    // Figures that were read while the cgroups were being removed may be partial.
    return usage && this.state === 'running' ? usage : (await this.outcome).termination.usage;
  }

  /** On failure the earlier allotment stands. Ignored once the container is being destroyed. */
  update(change: Allotment): Promise<void> {
    return this.#enqueue(async () => {
      if (this.state !== 'running' || this.#detached) return;
      const next = combineAllotments(this.allotment, change);
      this.isolators.checkEnforced(change.limits);
      await this.setup.journal?.save(this, next);
      await this.#apply(next);
    });
  }

  /** Finishes an update that a crash cut short. */
  finishUpdate(pending: Allotment): Promise<void> {
    return this.#enqueue(() => this.#apply(pending));
  }

  async signal(number: number, command: 'signal' | 'signal-if-outside-group' = 'signal'): Promise<void> {
    if (this.state === 'running') await this.supervisor.request([[command, number]]).catch(ignore);
    else void this.destroy();
  }

  /** Every call shares one result, and it never rejects. */
  destroy(note?: string): Promise<ContainerOutcome> {
    if (this.state !== 'destroying' && !this.#detached) {
      this.state = 'destroying';
      this.#note ??= note;
      this.#stopCpuTimeWatch?.();
      this.#tearDown().then(this.#outcome.resolve, this.#outcome.reject);
    }
    return this.outcome;
  }

  /** Lets go of a container that is to outlive this process. One that is being destroyed is finished first. */
  async detach(): Promise<undefined> {
    await this.launched.catch(ignore);
    await this.#changes;
    if (this.state === 'destroying') return this.outcome.then(ignore, ignore);
    this.#detached = true;
    this.#stopCpuTimeWatch?.();
    this.#outcome.reject(
      new IsometerError('CLOSED', `the containerizer was closed; container "${this.id}" runs on`),
    );
    await Promise.all([this.supervisor.detach(), this.pipes.close()]);
  }

  #enqueue(change: () => Promise<void>): Promise<void> {
    const done = this.#changes.then(() => this.#paced(change));
    this.#changes = done.catch(ignore);
    return done;
  }

  #paced<T>(task: () => Promise<T>): Promise<T> {
    return this.setup.pacer ? this.setup.pacer.run(task) : task();
  }

  async #usageIfRunning(): Promise<MergedUsage | undefined> {
    if (this.state !== 'running') return undefined;
    const usage = await this.isolators.usage();
    const floor = hasTrait(usage.method.cpu, 'monotonic') ? undefined : this.setup.journal?.cpuFloor;
    return floor && usage.cpu ? { ...usage, cpu: await floor.raise(usage.cpu) } : usage;
  }

  #run(): void {
    if (this.state === 'destroying') return;
    this.state = 'running';
    this.#watchCpuTime();
    void this.supervisor.exited.then(() => void this.destroy());
  }

  async #apply(next: Allotment): Promise<void> {
    this.#pending = next;
    try {
      await this.isolators.update(next);
      if (next.limits.cpuset && !this.allotment.limits.cpuset) await this.#resetAffinity();
      this.allotment = next;
      await this.supervisor.request([this.supervisor.timeoutCommand()]).catch(ignore);
      this.#watchCpuTime();
    } catch (error) {
      this.#pending = this.allotment;
      await this.isolators.update(this.allotment).catch((failure) => {
        void this.destroy(`its limits are unknown after a failed update: ${messageOf(failure)}`);
      });
      throw asIsometerError(error, 'UPDATE_FAILED', `cannot update container "${this.id}"`);
    } finally {
      this.#pending = undefined;
      await this.#tryToSave(this.setup.journal?.save(this));
    }
  }

  /** A CPU mask that its processes inherited from us would hide a part of the cpuset from them. */
  async #resetAffinity(): Promise<void> {
    if (!(await this.supervisor.resetAffinity()))
      this.setup.warn(
        'it was launched by an older isometer, so it keeps any CPU mask that it inherited',
        this.id,
      );
    for (const child of this.children) if (child.state === 'running') await child.#resetAffinity();
  }

  /** Saves a record of what has already happened. A failure, as on a full disk, is only a warning. */
  async #tryToSave(saving: Promise<void> | undefined): Promise<boolean> {
    const errors = await errorsOf([saving]);
    for (const error of errors) this.setup.warn(messageOf(error), this.id);
    return errors.length === 0;
  }

  #watchCpuTime(): void {
    this.#stopCpuTimeWatch?.();
    const { cpuTimeSeconds } = this.allotment.limits;
    if (!cpuTimeSeconds || this.state !== 'running') return;
    const exceeded = () => this.supervisor.terminate({ limitation: 'cpu-time', gently: true });
    this.#stopCpuTimeWatch = watchCpuTime(cpuTimeSeconds, () => this.isolators.usage(), exceeded);
  }

  #limited(limitation: Limitation): void {
    if (this.state === 'destroying' || this.#detached) return;
    this.#limitations.record(limitation);
    if (limitation.survivable) return;
    if (this.state === 'running') this.supervisor.terminate({ limitation: limitation.resource });
    void this.destroy();
  }

  async #tearDown(): Promise<ContainerOutcome> {
    const failures: unknown[] = [];
    for (const { failure } of await Promise.all([...this.children].map((child) => child.destroy()))) {
      if (failure) failures.push(failure);
    }
    await this.#changes;
    const outcome = await this.#paced(() => this.#killAndRelease(failures));
    this.setup.parent?.children.delete(this);
    if (failures.length === 0) return outcome;
    const { termination } = outcome;
    const message = `cannot fully destroy container "${this.id}": ${failures.map(messageOf).join('; ')}`;
    return {
      ...outcome,
      failure: Object.assign(new IsometerError('DESTROY_FAILED', message), { termination }),
    };
  }

  async #killAndRelease(failures: unknown[]): Promise<ContainerOutcome> {
    const { supervisor, setup } = this;
    const attempt = async (...steps: unknown[]) => failures.push(...(await errorsOf(steps)));
    // Finding the limit that ended it may wait for a descriptor, but only if it ended by itself for no known cause.
    const patienceMs = supervisor.exit && !this.#limitations.decisive ? PATIENCE_FOR_CAUSE_MS : 0;
    supervisor.terminate();
    const exit = await supervisor.exited;
    const observed = attempt(...(setup.observers ?? []).map((observer) => observer.end()));
    const termination = this.#knownTermination ?? (await this.#conclude(exit, patienceMs));
    // A launch that failed leaves no record, and may have found no room for its directory.
    const needsSaving = exit.startedNanos > 0 && !this.#knownTermination;
    const saving = !needsSaving || this.#tryToSave(setup.journal?.saveTermination(termination));
    await attempt(this.pipes.close(), observed);
    const saved = await saving;

    // Processes that could not be killed may still use its resources, so isolators do not release them.
    if (exit.survivors > 0) failures.push(`${exit.survivors} of its processes could not be killed`);
    const cleanedUp = exit.survivors === 0 ? this.isolators.cleanup() : [];
    // Closing counters is slow, so where no isolator writes to the cgroups, they are removed meanwhile.
    if (this.info.plan.cgroupLimits !== 'none') await cleanedUp;
    if (setup.journal && !saved) {
      failures.push(...(await cleanedUp));
      return { termination, unsaved: this.#keepUntilSaved(setup.journal, termination) };
    }
    const removalErrors = await errorsOf([supervisor.removeCgroups()]);
    failures.push(...(await cleanedUp), ...removalErrors);
    if (removalErrors.length === 0) await attempt(setup.journal?.close());
    return { termination };
  }

  #keepUntilSaved(journal: Journal, termination: Termination): UnsavedTermination {
    return new UnsavedTermination({
      save: () => journal.saveTermination(termination),
      release: async (isSaved) => {
        try {
          // Left alone on disk, the checkpoint would stand for a container whose status was lost.
          if (!isSaved) await journal.close();
          await this.supervisor.removeCgroups();
          await journal.close();
        } catch (error) {
          this.setup.warn(messageOf(error), this.id);
        }
      },
      detach: () => this.supervisor.detach(),
    });
  }

  async #conclude(exit: ExitReport, patienceMs: number): Promise<Termination> {
    if (!exit.startedNanos)
      return toTermination(this.id, exit, mergeUsage([]), this.#limitations.decisive, this.#note);
    const [usage, final] = await Promise.all([
      this.isolators.usage(),
      this.isolators.finalLimitations(patienceMs),
    ]);
    const byLauncher = exit.limitation ? describeLimit(exit.limitation, this.allotment.limits) : undefined;
    this.#limitations.recordFinal(final, byLauncher);
    const lost =
      exit.status === undefined ? 'its exit status was lost, because its launcher was killed' : undefined;
    return toTermination(this.id, exit, usage, this.#limitations.decisive, this.#note ?? lost);
  }
}
