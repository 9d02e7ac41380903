import { IsometerError } from '../common/errors.js';
import type { Reason } from '../metrics/reasons.js';
import { type FamilyName, type Metric, metricsOfFamily } from '../metrics/table.js';
import type { DeviceIoUsage, Usage } from '../metrics/usage.js';
import { type ProbeBatch, type ProbeHandle, probeBinding } from '../native/probe.js';
import { absenceOfFamily, type ColumnPlan, planColumns, planSources, rowLayoutOf } from './plan.js';
import { SerialSource } from './serial-source.js';
import type { Subject } from './subject.js';
import { toUsage } from './to-usage.js';

const DEADLINE_MS = 10_000;
/** Few enough that a scrape which runs out of time, on a starved host, has most of what was read. */
const MOST_IN_BATCH = 256;
const NONE: readonly never[] = [];

export interface ProbeOptions {
  readonly families?: readonly FamilyName[];
  /** With `false`, a cgroup's files are opened for each read, so that any number of probes holds none. */
  readonly keepsFiles?: boolean;
  /** BPF is tried for a tree once it has this many processes. */
  readonly bpfFromProcesses?: number;
}

export interface ChildReading {
  readonly family: FamilyName;
  /** What identifies it in its family, such as a disk's device number. */
  readonly key: number;
  readonly name: string;
  /** A thread's own id. */
  readonly pid?: number;
  /** In the order of `metricsOfFamily`. NaN is absent. */
  readonly values: readonly number[];
}

export interface Reading {
  /** In the order of the probe's metrics. NaN is absent. */
  readonly values: Float64Array;
  /** Why a value is NaN. Elsewhere it may hold an older reason. It is the same array until a reason changes. */
  readonly absences: readonly (Reason | undefined)[];
  readonly children: readonly ChildReading[];
  /** The families whose children could not be listed, and why. */
  readonly unlisted: readonly (readonly [FamilyName, Reason])[];
  /** Its process has exited, or its cgroup was removed. */
  readonly hasEnded: boolean;
}

/** Where one probe's results will be. `offset` is that of its first value. */
interface Place {
  readonly batch: Promise<ProbeBatch>;
  readonly index: number;
  readonly offset: number;
}

interface OpenBatch {
  readonly probes: ProbeHandle[];
  readonly batch: Promise<ProbeBatch>;
  width: number;
}

/** The reads of cgroups that have been asked for in this turn. They go to the threads together, in a few jobs. */
let round: { readonly batches: OpenBatch[]; readonly sent: Promise<Promise<ProbeBatch>[]> } | undefined;

function beginRound(): NonNullable<typeof round> {
  const batches: OpenBatch[] = [];
  const sent = Promise.resolve().then(() => {
    round = undefined;
    const probes = batches.map((open) => open.probes);
    return probeBinding().readProbes(probes, true);
  });
  return { batches, sent };
}

function readInRound(probe: ProbeHandle, width: number): Place {
  round ??= beginRound();
  const { batches, sent } = round;
  let open = batches.at(-1);
  if (!open || open.probes.length === MOST_IN_BATCH) {
    const index = batches.length;
    open = { probes: [], batch: sent.then((all) => all[index] as Promise<ProbeBatch>), width: 0 };
    batches.push(open);
  }
  const place = { batch: open.batch, index: open.probes.push(probe) - 1, offset: open.width };
  open.width += width;
  return place;
}

function readAlone(probe: ProbeHandle): Place {
  return {
    batch: probeBinding().readProbes([[probe]], false)[0] as Promise<ProbeBatch>,
    index: 0,
    offset: 0,
  };
}

export function figureAt({ values, absences }: Reading, at: number): number | Reason {
  const value = values[at] as number;
  return Number.isNaN(value) ? (absences[at] ?? { kind: 'unread' }) : value;
}

const DISK_METRICS = metricsOfFamily('perDisk').map(({ name }) => name);

/** A disk's `major:minor`. Its key is the kernel's form of a device number, with 20 bits of minor beneath the major. */
export const deviceNumberOf = (key: number) => `${Math.floor(key / 2 ** 20)}:${key % 2 ** 20}`;

/** A cgroup's disks as `io.devices` has them, from a reading of `perDisk` alone. Nothing if they were not listed. */
export function devicesOf({ children, unlisted }: Reading): DeviceIoUsage[] | undefined {
  if (unlisted.length > 0) return undefined;
  return children.map(({ key, values }) => {
    const count = (field: string) => values[DISK_METRICS.indexOf(`io.${field}`)] as number;
    return {
      device: deviceNumberOf(key),
      readBytes: count('readBytes'),
      writeBytes: count('writeBytes'),
      reads: count('reads'),
      writes: count('writes'),
    };
  });
}

const unplannedOf = (families: readonly FamilyName[], columns: readonly (readonly ColumnPlan[])[]) =>
  families.flatMap((family, index) => {
    const absence = absenceOfFamily(columns[index] ?? NONE);
    return absence ? [[family, absence] as const] : [];
  });

/** Reads a target on demand, from the same sources that a monitor reads on ticks. Close it to free its files. */
export class Probe {
  readonly #subject: Subject;
  readonly #metrics: readonly Metric[];
  readonly #families: readonly FamilyName[];
  readonly #unplanned: Reading['unlisted'];
  /** A read of /proc can hang, so it has a job of its own and a deadline. That of a cgroup's files cannot. */
  readonly #mayHang: boolean;
  readonly #reads: SerialSource<Reading>;
  readonly #handle: ProbeHandle;
  /** By column, why no source was planned for it. */
  readonly #plannedAbsences: Reading['absences'];
  #columns: readonly ColumnPlan[] | undefined;
  #absences: Reading['absences'];
  #isClosed = false;
  #isReading = false;

  constructor(
    subject: Subject,
    metrics: readonly Metric[],
    { families = NONE, ...options }: ProbeOptions = {},
  ) {
    const plan = planSources(subject, metrics, families, options);
    this.#subject = subject;
    this.#metrics = metrics;
    this.#families = families;
    // No closure here may use `plan`, or the one that is kept below would keep it alive.
    this.#unplanned = unplannedOf(families, plan.families);
    const absences = plan.columns.map(({ absence }) => absence);
    this.#absences = this.#plannedAbsences = absences.some(Boolean) ? absences : NONE;
    this.#mayHang = plan.sources.some(({ kind }) => kind !== 'cgroup');
    const what = subject.process ? `the tree of process ${subject.process.pid}` : subject.name;
    this.#reads = new SerialSource(
      () => this.#read(),
      this.#mayHang ? DEADLINE_MS : undefined,
      `reading ${what}`,
    );
    this.#handle = probeBinding().openProbe(rowLayoutOf(metrics.length, families), plan.sources);
  }

  /** They are planned again when they are first wanted, so that thousands of probes need not each hold them. */
  get columns(): readonly ColumnPlan[] {
    this.#columns ??= planColumns(this.#subject, this.#metrics);
    return this.#columns;
  }

  /** A `background` read that hangs does not keep this process alive. Rejects with DEADLINE_EXCEEDED or CLOSED. */
  read(options?: { background?: boolean }): Promise<Reading> {
    return this.#reads.read(options);
  }

  toUsage(reading: Reading): Usage {
    return toUsage(
      this.columns,
      this.columns.map((_, at) => figureAt(reading, at)),
    );
  }

  close(): void {
    this.#isClosed = true;
    // A read that waits for its round has yet to be given the handle.
    if (!this.#isReading) probeBinding().closeProbe(this.#handle);
  }

  async #read(): Promise<Reading> {
    if (this.#isClosed) throw new IsometerError('CLOSED', 'the probe was closed');
    const width = this.#metrics.length;
    const { batch, index, offset } = this.#mayHang
      ? readAlone(this.#handle)
      : readInRound(this.#handle, width);
    this.#isReading = true;
    try {
      const { values, remarks } = await batch;
      const own = values.subarray(offset, offset + width);
      const remark = remarks[index];
      // Most reads have no remarks, and a scrape makes thousands, so those build nothing more.
      if (!remark)
        return {
          values: own,
          absences: this.#absences,
          children: NONE,
          unlisted: this.#unplanned,
          hasEnded: false,
        };
      const { status, children = NONE, unlisted = NONE, hasEnded = false } = remark;
      if (status) {
        this.#absences = Array.from(status.absences, (reason, at) => reason ?? this.#plannedAbsences[at]);
      }
      const familyAt = (family: number) => this.#families[family] as FamilyName;
      return {
        values: own,
        absences: this.#absences,
        children: children.map((child) => ({ ...child, family: familyAt(child.family) })),
        unlisted: this.#unplanned.concat(
          unlisted.map((family) => [familyAt(family), this.#absences[width + family] as Reason]),
        ),
        hasEnded,
      };
    } finally {
      this.#isReading = false;
      if (this.#isClosed) this.close();
    }
  }
}

/** Reads a target once. What cannot be read is absent, with its reason. */
export async function readUsage(subject: Subject, metrics: readonly Metric[]): Promise<Usage> {
  const probe = new Probe(subject, metrics, { keepsFiles: false });
  try {
    return probe.toUsage(await probe.read());
  } finally {
    probe.close();
  }
}
