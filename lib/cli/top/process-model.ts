import { machineCpus } from '../../common/machine-cpus.js';
import { isGvisor } from '../../metrics/gvisor.js';
import { rateOf } from '../../metrics/rates.js';
import { describeReason } from '../../metrics/reasons.js';
import type { ProcessRecord } from '../../native/process-table.js';
import { type TopEntry, TopFigures } from './entry.js';

/** What the kernel adds to a parent's totals when it reaps a child. */
const INHERITED = ['reapedCpuSeconds', 'readBytes', 'writeBytes'] as const;
type Amounts = Record<(typeof INHERITED)[number], number>;

/** The kernel rounds a start down to 10 ms, and a scan takes time. */
const BIRTH_SLACK_SECONDS = 0.1;

class ProcessEntry implements TopEntry {
  readonly total = new TopFigures();
  readonly own = new TopFigures();
  parent: ProcessEntry | undefined;
  record: ProcessRecord;
  /** Since the last scan. */
  readonly gain: Amounts = { reapedCpuSeconds: 0, readBytes: 0, writeBytes: 0 };
  ownCpuGain = 0;
  windowSeconds = Number.NaN;
  treeCores = 0;
  lastScan = 0;

  constructor(record: ProcessRecord) {
    this.record = record;
  }

  get pid(): number {
    return this.record.pid;
  }

  get name(): string {
    return this.#isZombie ? `${this.record.name} (zombie)` : this.record.name;
  }

  get #isZombie(): boolean {
    return this.record.threads === 0;
  }

  whyAbsent(figure: string): string | undefined {
    if (figure === 'memoryBytes') return 'it has exited, and its parent has not reaped it';
    if (figure === 'cpuPercent' || Number.isNaN(this.own.cpuPercent)) return undefined;
    if (isGvisor()) return describeReason({ kind: 'not-in-gvisor' });
    return 'not allowed to read the I/O of this process, or of a descendant';
  }

  /** With no `earlier`, all that it has used falls in the window. */
  advance(record: ProcessRecord, earlier: ProcessRecord | undefined, windowSeconds: number): void {
    // Only root may read a zombie's I/O.
    const isHidden = record.threads === 0 && Number.isNaN(record.readBytes);
    this.record = isHidden
      ? { ...record, readBytes: earlier?.readBytes ?? 0, writeBytes: earlier?.writeBytes ?? 0 }
      : record;
    this.windowSeconds = windowSeconds;
    this.ownCpuGain = record.cpuSeconds - (earlier?.cpuSeconds ?? 0);
    for (const key of INHERITED) this.gain[key] = this.record[key] - (earlier?.[key] ?? 0);
    if (isGvisor()) this.gain.readBytes = this.gain.writeBytes = Number.NaN;
  }

  /** Sets its own figures, and starts its tree's from them. */
  settle(): void {
    const { own, total, gain, record, windowSeconds } = this;
    own.recordCpu(rateOf(this.ownCpuGain, windowSeconds, machineCpus()));
    this.treeCores = rateOf(this.ownCpuGain + gain.reapedCpuSeconds, windowSeconds);
    total.memoryBytes = own.memoryBytes = this.#isZombie ? Number.NaN : record.rssBytes;
    total.readBytesPerSecond = own.readBytesPerSecond = rateOf(gain.readBytes, windowSeconds);
    total.writeBytesPerSecond = own.writeBytesPerSecond = rateOf(gain.writeBytes, windowSeconds);
    total.processes = own.processes = this.#isZombie ? 0 : 1;
    total.threads = own.threads = record.threads;
  }

  /** Call it after its children's. */
  addToParent(): void {
    const { total, parent } = this;
    total.recordCpu(Math.min(this.treeCores, machineCpus()));
    if (!parent) return;
    parent.treeCores += this.treeCores;
    parent.total.memoryBytes +=
      (total.memoryBytes || 0) - (this.record.sharesMemory ? this.record.rssBytes : 0);
    parent.total.readBytesPerSecond += total.readBytesPerSecond;
    parent.total.writeBytesPerSecond += total.writeBytesPerSecond;
    parent.total.processes += total.processes;
    parent.total.threads += total.threads;
  }
}

/** What a process that has gone was already seen to use. It will turn up again in an ancestor's totals. */
interface Debt {
  readonly parent: ProcessEntry | undefined;
  readonly amounts: Amounts;
}

/** Every process, with rates for itself and for its tree, from one scan after another. */
export class ProcessModel {
  readonly #byPid = new Map<number, ProcessEntry>();
  #debts: Debt[] = [];
  #scans = 0;
  #lastScanSeconds = Number.NaN;

  get entries(): TopEntry[] {
    return [...this.#byPid.values()];
  }

  find(pid: number): TopEntry | undefined {
    return this.#byPid.get(pid);
  }

  take(records: readonly ProcessRecord[]): void {
    this.#scans++;
    const scanSeconds = records[0]?.timeSeconds ?? Number.NaN;
    const gone: ProcessEntry[] = [];
    for (const record of records) this.#advance(record, scanSeconds - this.#lastScanSeconds, gone);
    this.#lastScanSeconds = scanSeconds;
    for (const [pid, entry] of this.#byPid) {
      if (entry.lastScan !== this.#scans && this.#byPid.delete(pid)) gone.push(entry);
    }
    const parentsFirst = this.#link();
    const debts = gone.map(({ parent, record }) => ({
      parent,
      amounts: { ...record, reapedCpuSeconds: record.cpuSeconds + record.reapedCpuSeconds },
    }));
    // A child that is reaped just after its parent was read turns up a scan later, so a debt has two chances.
    for (const debt of [...this.#debts, ...debts]) this.#collect(debt);
    this.#debts = debts;
    for (const entry of parentsFirst) entry.settle();
    for (const entry of parentsFirst.reverse()) entry.addToParent();
  }

  #advance(record: ProcessRecord, sinceScanSeconds: number, gone: ProcessEntry[]): void {
    let entry = this.#byPid.get(record.pid);
    if (entry?.record.startSeconds === record.startSeconds) {
      entry.advance(record, entry.record, record.timeSeconds - entry.record.timeSeconds);
    } else {
      if (entry) gone.push(entry);
      entry = new ProcessEntry(record);
      const isNewborn = record.ageSeconds <= sinceScanSeconds + BIRTH_SLACK_SECONDS;
      entry.advance(record, undefined, isNewborn ? sinceScanSeconds : Number.NaN);
      this.#byPid.set(record.pid, entry);
    }
    entry.lastScan = this.#scans;
  }

  #link(): ProcessEntry[] {
    const children = new Map<ProcessEntry | undefined, ProcessEntry[]>();
    for (const entry of this.#byPid.values()) {
      const parent = this.#byPid.get(entry.record.parentPid);
      // One that is younger than its child has only taken over the pid.
      entry.parent = parent && parent.record.startSeconds <= entry.record.startSeconds ? parent : undefined;
      const siblings = children.get(entry.parent);
      if (siblings) siblings.push(entry);
      else children.set(entry.parent, [entry]);
    }
    const ordered = children.get(undefined) ?? [];
    for (const entry of ordered) for (const child of children.get(entry) ?? []) ordered.push(child);
    return ordered;
  }

  #collect({ parent, amounts }: Debt): void {
    for (let ancestor = parent; ancestor; ancestor = ancestor.parent) {
      if (ancestor.lastScan !== this.#scans) continue;
      for (const key of INHERITED) {
        const paid = Math.min(ancestor.gain[key], amounts[key]);
        if (!(paid > 0)) continue;
        ancestor.gain[key] -= paid;
        amounts[key] -= paid;
      }
    }
  }
}
