import { codeOf } from '../../common/errors.js';
import { limitsAt, RateMeter } from '../../metrics/rates.js';
import { metricsOfFamily } from '../../metrics/table.js';
import { type ChildReading, Probe } from '../../sampling/probe.js';
import { type Labelling, SHORTEST_INTERVAL_MS, type TopEntry, TopFigures } from './entry.js';

const CPU_COLUMNS = metricsOfFamily('perThread').flatMap(({ part }, at) => (part === 'cpu' ? at : []));

class ThreadEntry implements TopEntry {
  readonly kind = 'thread';
  readonly total = new TopFigures();
  readonly parent: TopEntry;
  /** The thread's own id. */
  readonly pid: number | undefined;
  name = '';
  readonly #cpu = new RateMeter(limitsAt(SHORTEST_INTERVAL_MS / 1000, 1));

  /** It had not begun at `beforeSeconds`, unless that is NaN. */
  constructor(parent: TopEntry, id: number | undefined, beforeSeconds: number) {
    this.parent = parent;
    this.pid = id;
    this.#cpu.read(beforeSeconds, 0);
  }

  get user(): string | undefined {
    return this.parent.user;
  }

  get detail(): string {
    return `Thread ${this.pid} ${this.name} of ${this.parent.detail}`;
  }

  get identity(): TopEntry['identity'] {
    return { fields: { pid: this.parent.pid, tid: this.pid }, unavailable: {} };
  }

  /** In braces, as pstree has them. */
  label({ isFlat }: Labelling): string {
    return `{${this.name}}${isFlat ? ` of ${this.parent.pid} ${this.parent.name}` : ''}`;
  }

  whyAbsent(figure: string): string | undefined {
    return figure === 'cpuPercent' ? undefined : 'only CPU time is read for a thread';
  }

  take({ name, values }: ChildReading, seconds: number): void {
    this.name = name;
    const cpuSeconds = CPU_COLUMNS.reduce((sum, at) => sum + (values[at] as number), 0);
    const cores = this.#cpu.read(seconds, cpuSeconds);
    if (cores !== undefined) this.total.recordCpu(cores);
  }
}

/** The threads of one process. */
class Threads {
  byKey = new Map<number, ThreadEntry>();
  readonly probe: Probe;
  readonly #owner: TopEntry;
  #lastSeconds = Number.NaN;

  constructor(owner: TopEntry) {
    this.#owner = owner;
    const process = { pid: owner.pid ?? 0, descendants: false, rootIsLauncher: false };
    this.probe = new Probe({ kind: 'process', name: owner.name, process }, [], { families: ['perThread'] });
  }

  async read(): Promise<void> {
    const { children } = await this.probe.read();
    const seconds = performance.now() / 1000;
    const earlier = this.byKey;
    this.byKey = new Map();
    for (const child of children) {
      const thread = earlier.get(child.key) ?? new ThreadEntry(this.#owner, child.pid, this.#lastSeconds);
      thread.take(child, seconds);
      this.byKey.set(child.key, thread);
    }
    // After a reading that failed, a thread that seems new may be old.
    this.#lastSeconds = children.length > 0 ? seconds : Number.NaN;
  }
}

/** The threads of the processes that are shown with theirs. No others are read. */
export class ThreadModel {
  readonly #byOwner = new Map<TopEntry, Threads>();

  of(owner: TopEntry): TopEntry[] {
    return [...(this.#byOwner.get(owner)?.byKey.values() ?? [])];
  }

  /** Reads those that are new, and forgets the rest. True if any was new. A lone thread is its process's row. */
  async follow(entries: readonly TopEntry[]): Promise<boolean> {
    const owners = new Set(entries.filter(({ own }) => own !== undefined && own.threads > 1));
    for (const [owner, { probe }] of this.#byOwner) {
      if (owners.has(owner)) continue;
      probe.close();
      this.#byOwner.delete(owner);
    }
    const added = [...owners].filter((owner) => !this.#byOwner.has(owner));
    for (const owner of added) this.#byOwner.set(owner, new Threads(owner));
    await this.read(added);
    return added.length > 0;
  }

  async read(owners: Iterable<TopEntry> = this.#byOwner.keys()): Promise<void> {
    const readOne = (owner: TopEntry) =>
      this.#byOwner
        .get(owner)
        ?.read()
        .catch((error) => {
          if (codeOf(error) !== 'CLOSED') throw error;
        });
    await Promise.all(Array.from(owners, readOne));
  }
}
