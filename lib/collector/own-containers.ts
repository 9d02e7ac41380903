import { absentIfShort, codeOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import type { Containerizer, ContainerStatus } from '../containers/containerizer.js';
import type { Termination } from '../containers/termination.js';
import { workloadSubject } from '../sampling/subject.js';
import { describeOwn, processStartTime } from './descriptions.js';
import { EventTotals, eventAbsences } from './event-totals.js';
import { type Ledger, type LedgerEntry, restore } from './ledger.js';
import type { Registry, WorkloadReader } from './registry.js';
import { directoriesIn, type Targets } from './targets.js';
import { measurementOf, valueAt } from './values.js';
import type { Workload } from './workload.js';
import { planOf, sampledTarget, WorkloadProbe } from './workload-probe.js';

/** A burst of launches or exits is saved once. */
const SAVE_DELAY_MS = 100;

interface OwnContainer {
  readonly workload: Workload;
  readonly events: EventTotals;
  readonly directories: readonly string[];
}

export interface OwnSetup {
  readonly containerizer: Containerizer;
  readonly registry: Registry;
  readonly targets: Targets;
  readonly ledger: Ledger | undefined;
  /** The terminations of containers that ended while nobody was listening. */
  readonly terminations: readonly Termination[];
  readonly onChange: () => void;
}

function exitStatusOf({ status, exitCode }: Termination): number | undefined {
  return exitCode ?? (status === undefined ? undefined : 128 + (status & 0x7f));
}

/** The kernel announces an OOM before it kills. If our own kill comes first, it counts none. */
function withOomCounted({ usage, limitation }: Termination): Termination['usage'] {
  if (limitation !== 'memory' || usage.memory?.oomKills !== 0) return usage;
  return { ...usage, memory: { ...usage.memory, oomKills: 1 } };
}

/** Follows a Containerizer's containers from launch or recovery to their final values. */
export class OwnContainers {
  readonly #setup: OwnSetup;
  readonly #byId = new Map<string, OwnContainer>();
  readonly #claimed = new Set<string>();
  /** Launches and exits are handled in order, though a launch must first wait for the container's status. */
  #queue: Promise<unknown>;
  #saveTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(setup: OwnSetup) {
    this.#setup = setup;
    setup.targets.isClaimed = (directory) => this.#claimed.has(directory);
    setup.containerizer.on('launched', this.#launched).on('terminated', this.#terminated);
    this.#queue = this.#recover().catch(ignore);
  }

  /** Resolves once every launch and exit so far has been taken in. */
  caughtUp(): Promise<unknown> {
    return this.#queue;
  }

  save(): void {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    const { registry, ledger } = this.#setup;
    for (const [id, own] of this.#byId)
      if (registry.workloads.get(own.workload.description.names.id) !== own.workload) this.#forget(id);
    if (!this.#isClosed) ledger?.save([...this.#byId.values()].map(({ workload }) => workload));
  }

  close(): void {
    this.#setup.containerizer.off('launched', this.#launched).off('terminated', this.#terminated);
    if (this.#saveTimer) this.save();
    this.#isClosed = true;
  }

  readonly #launched = ({ id }: { id: string }): void => {
    const status = this.#setup.containerizer.status(id).catch(ignore);
    this.#enqueue(async () => this.#begin(id, await status));
  };

  readonly #terminated = (termination: Termination): void => this.#enqueue(() => this.#end(termination));

  #enqueue(step: () => unknown): void {
    this.#setup.onChange();
    this.#queue = this.#queue.then(step).catch(ignore);
    this.#saveTimer ??= setTimeout(() => void this.#queue.then(() => this.save()), SAVE_DELAY_MS).unref();
  }

  async #recover(): Promise<void> {
    const { containerizer, registry, ledger, terminations } = this.#setup;
    const entries = new Map(ledger?.load().map((entry) => [entry.description.containerId as string, entry]));
    const ids = await containerizer.list();
    for (const status of await Promise.all(ids.map((id) => containerizer.status(id).catch(ignore)))) {
      if (status?.state !== 'running' && status?.state !== 'destroying') continue;
      const entry = entries.get(status.id);
      entries.delete(status.id);
      this.#begin(status.id, status, entry?.description.pid === status.pid ? entry : undefined);
    }
    const ended = [...entries.values()].sort(
      (a, b) => (a.endedAtSeconds ?? 2 ** 52) - (b.endedAtSeconds ?? 2 ** 52),
    );
    const restored = ended.map(
      (entry) => this.#adopt(registry.create(entry.description), [], entry).workload,
    );
    for (const workload of restored) if (workload.hasEnded) registry.end(workload);
    for (const termination of terminations) this.#end(termination);
    // The terminations that the recovery has only just found are queued behind this.
    this.#enqueue(() => {
      for (const workload of restored) registry.end(workload);
    });
  }

  #adopt(workload: Workload, directories: readonly string[], entry?: LedgerEntry): OwnContainer {
    const id = workload.description.containerId as string;
    if (entry) restore(workload, entry);
    const former = this.#byId.get(id);
    if (former) this.#setup.registry.remove(former.workload);
    this.#forget(id);
    const own = { workload, directories, events: new EventTotals(workload.events) };
    this.#byId.set(id, own);
    for (const directory of directories) this.#claimed.add(directory);
    return own;
  }

  #forget(id: string): void {
    for (const directory of this.#byId.get(id)?.directories ?? []) this.#claimed.delete(directory);
    this.#byId.delete(id);
  }

  /** `status` is undefined if the container has ended already. */
  #begin(id: string, status: ContainerStatus | undefined, entry?: LedgerEntry): void {
    const { registry, targets } = this.#setup;
    const known = this.#byId.get(id)?.workload;
    if (known && registry.live.has(known)) return;
    const { target, pid } = status ?? {};
    const directories = directoriesIn(target?.cgroups);
    targets.giveUp(directories);
    const startedAt =
      entry?.description.startedAt ?? absentIfShort(() => processStartTime(pid)) ?? Date.now();
    const workload = registry.create({ ...describeOwn(id, target?.cgroups), pid, startedAt });
    const own = this.#adopt(workload, directories, entry);
    if (status) registry.start(workload, this.#readerOf(own, status));
  }

  #end(termination: Termination): void {
    const { id, usage, wallSeconds } = termination;
    const { registry } = this.#setup;
    // One that never started is a failed launch.
    if (!this.#byId.has(id) && wallSeconds === undefined) return;
    const { workload, events } = this.#byId.get(id) ?? this.#adopt(registry.create(describeOwn(id)), []);
    if (workload.hasEnded) return;
    workload.exitStatus = exitStatusOf(termination);
    workload.events = events.figuresOf(usage, true);
    registry.end(workload, measurementOf(withOomCounted(termination)));
  }

  #readerOf({ workload, events }: OwnContainer, { id, target }: ContainerStatus): WorkloadReader {
    const { containerizer } = this.#setup;
    const subject = workloadSubject(target);
    // A nested container has a launcher of its own, so only the containerizer can add its processes to its parent's.
    const { needsTree, treeSlots } = planOf(subject);
    const probe =
      subject.cgroups && new WorkloadProbe(needsTree ? { ...subject, process: undefined } : subject);
    // The termination of a container that has just ended is on its way, with the final figures.
    const unlessEnded = (error: unknown): undefined => {
      if (needsTree && codeOf(error) !== 'UNKNOWN_CONTAINER') throw error;
    };
    let mayCountEvents = true;
    return {
      spec: sampledTarget(subject),
      subject,
      async read() {
        const usage =
          needsTree || mayCountEvents ? await containerizer.usage(id).catch(unlessEnded) : undefined;
        const fromOwner = usage && needsTree ? measurementOf(usage) : undefined;
        const measurement = probe ? await probe.read() : fromOwner;
        if (!measurement || (needsTree && !fromOwner)) return;
        if (fromOwner)
          for (const slot of treeSlots) measurement.values[slot] = valueAt(fromOwner.values, slot);
        workload.update(measurement);
        if (!usage) return;
        mayCountEvents = usage.perfWindow !== undefined;
        await events.learnMode(usage, () => containerizer.usage(id)).catch(ignore);
        if (workload.hasEnded) return;
        workload.events = events.figuresOf(usage);
        if (mayCountEvents) workload.absences = { ...workload.absences, ...eventAbsences(usage) };
      },
      close: () => probe?.close(),
    };
  }
}
