import { machineCpus } from '../../common/machine-cpus.js';
import { isGvisor } from '../../metrics/gvisor.js';
import type { ProcessRow, ProcessSpan } from '../../metrics/process-table.js';
import { rateOf } from '../../metrics/rates.js';
import { describeReason } from '../../metrics/reasons.js';
import { briefCommandOf, commandOf } from './command-line.js';
import { type TopEntry, TopFigures } from './entry.js';

/** What was used since the last update. */
export class Gain {
  cpuSeconds = 0;
  readBytes = 0;
  writeBytes = 0;

  get isZero(): boolean {
    return this.cpuSeconds === 0 && this.readBytes === 0 && this.writeBytes === 0;
  }

  /** An absent amount adds nothing. */
  add(cpuSeconds: number, readBytes: number, writeBytes: number): void {
    this.cpuSeconds += cpuSeconds || 0;
    this.readBytes += readBytes || 0;
    this.writeBytes += writeBytes || 0;
  }

  clear(): void {
    this.cpuSeconds = this.readBytes = this.writeBytes = 0;
  }
}

export const whyIoIsAbsent = () =>
  isGvisor()
    ? describeReason({ kind: 'not-in-gvisor' })
    : 'not allowed to read the I/O of this process, or of a descendant';

export class ProcessEntry implements TopEntry {
  readonly kind = 'process';
  readonly total = new TopFigures();
  readonly own = new TopFigures();
  readonly gain = new Gain();
  /** Of the descendants that it reaped before they were seen. */
  readonly unseen = new Gain();
  row: ProcessRow;
  parent: ProcessEntry | undefined;
  outerParentPid: number | undefined;
  hasIo = false;
  isGone = false;
  /** It has gone, and an update has said so. */
  isCounted = false;
  #last: ProcessSpan | undefined;
  #treeCores = 0;
  #command: string | undefined;

  constructor(row: ProcessRow, parent: ProcessEntry | undefined) {
    this.row = row;
    this.parent = parent;
  }

  get pid(): number {
    return this.row.pid;
  }

  get name(): string {
    return this.#isZombie ? `${this.row.name} (zombie)` : this.row.name;
  }

  get user(): string | undefined {
    return this.row.user ?? this.row.uid?.toString();
  }

  get command(): string {
    this.#command ??= commandOf(this.row);
    return this.#command;
  }

  get detail(): string {
    return `${this.pid} ${this.#isZombie ? this.name : this.command}`;
  }

  get identity(): TopEntry['identity'] {
    const { argv, argvTruncated, uid, user, unavailable: reasons } = this.row;
    const unavailable: Record<string, string> = {};
    if (reasons?.argv) unavailable.argv = reasons.argv;
    if (reasons?.uid) unavailable.uid = reasons.uid;
    const parentPid = this.parent?.pid ?? this.outerParentPid;
    return { fields: { parentPid, argv, argvTruncated, uid, user }, unavailable };
  }

  get #isZombie(): boolean {
    return this.#last?.threads === 0;
  }

  label({ showsArguments }: { showsArguments: boolean }): string {
    return showsArguments && !this.#isZombie ? briefCommandOf(this.row) : this.name;
  }

  whyAbsent(figure: string): string | undefined {
    if (figure === 'memoryBytes' && this.#isZombie) return 'it has exited, and its parent has not reaped it';
    return figure.endsWith('PerSecond') && !Number.isNaN(this.own.cpuPercent) ? whyIoIsAbsent() : undefined;
  }

  update(row: ProcessRow): void {
    this.row = row;
    this.#command = undefined;
  }

  add(span: ProcessSpan, parent: ProcessEntry | undefined): void {
    this.gain.add(span.cpuSeconds, span.readBytes, span.writeBytes);
    this.unseen.add(span.unseenCpuSeconds, span.unseenReadBytes, span.unseenWriteBytes);
    // Only root may read a zombie's I/O. What it did turns up in its parent's, so nothing is lost.
    if (span.threads > 0) this.hasIo = !Number.isNaN(span.readBytes);
    else if (!this.#last) this.hasIo = !isGvisor();
    // An orphan that was adopted from outside a tree has left it.
    this.parent = span.parentId === 0 ? undefined : (parent ?? this.parent);
    this.isGone = span.isGone;
    this.#last = span;
  }

  /** Turns its gains into its own figures, and starts its tree's from them. */
  settle(seconds: number): void {
    const { own, total, gain } = this;
    const { rssBytes = Number.NaN, threads = Number.NaN } = this.#last ?? {};
    const ioSeconds = this.hasIo ? seconds : Number.NaN;
    this.#treeCores = rateOf(gain.cpuSeconds, seconds, machineCpus());
    own.recordCpu(this.#treeCores);
    total.memoryBytes = own.memoryBytes = this.#isZombie ? Number.NaN : rssBytes;
    total.readBytesPerSecond = own.readBytesPerSecond = rateOf(gain.readBytes, ioSeconds);
    total.writeBytesPerSecond = own.writeBytesPerSecond = rateOf(gain.writeBytes, ioSeconds);
    total.processes = own.processes = this.#isZombie ? 0 : 1;
    total.threads = own.threads = threads;
    gain.clear();
  }

  /** As in /proc/PID/io, a process's own I/O includes that of the children that it has reaped. */
  addExited({ cpuPercent, readBytesPerSecond, writeBytesPerSecond }: TopFigures): void {
    const { own, total } = this;
    this.#treeCores += cpuPercent / 100;
    total.readBytesPerSecond = own.readBytesPerSecond += readBytesPerSecond;
    total.writeBytesPerSecond = own.writeBytesPerSecond += writeBytesPerSecond;
  }

  /** Call it after its children's. */
  addToParent(): void {
    const { total, parent } = this;
    total.recordCpu(Math.min(this.#treeCores, machineCpus()));
    if (!parent) return;
    parent.#treeCores += this.#treeCores;
    parent.total.memoryBytes +=
      (total.memoryBytes || 0) - (this.#last?.sharesMemory ? this.#last.rssBytes : 0);
    parent.total.readBytesPerSecond += total.readBytesPerSecond;
    parent.total.writeBytesPerSecond += total.writeBytesPerSecond;
    parent.total.processes += total.processes;
    parent.total.threads += total.threads;
  }
}
