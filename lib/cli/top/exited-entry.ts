import { machineCpus } from '../../common/machine-cpus.js';
import type { ProcessRow } from '../../metrics/process-table.js';
import { rateOf } from '../../metrics/rates.js';
import { commandOf } from './command-line.js';
import { type Labelling, rounded, type TopEntry, TopFigures } from './entry.js';
import { Gain, type ProcessEntry, whyIoIsAbsent } from './process-entry.js';

/**
 * In JSON every row of processes has a pid of its own. This row's is its parent's plus this, which is beyond the
 * kernel's highest, so a script that looks it up or signals it finds a process that has gone.
 */
const PID_OFFSET = 10_000_000;
const MOST_PROGRAMS = 10;
/** Where some went unseen, a program with less of the row's CPU time is not named, or it would be blamed for theirs. */
const LEAST_NAMED_SHARE = 0.1;

interface Program {
  count: number;
  cpuSeconds: number;
  /** The one that used the most CPU time. */
  dearest: ProcessRow;
}

/** One row for all that exited beneath a process in the last interval, with what they used in it. */
export class ExitedEntry implements TopEntry {
  readonly kind = 'exited';
  readonly name = '(exited)';
  readonly total = new TopFigures();
  readonly own = new TopFigures();
  readonly parent: ProcessEntry | undefined;
  readonly #gain = new Gain();
  readonly #byName = new Map<string, Program>();
  readonly #users = new Set<string | undefined>();
  /** The dearest first. */
  #programs: Program[] = [];
  #count = 0;
  /** Otherwise others may have come and gone unseen. */
  #isCountExact = false;
  #seconds = Number.NaN;

  constructor(parent: ProcessEntry | undefined) {
    this.parent = parent;
    for (const figures of [this.total, this.own])
      figures.memoryBytes = figures.processes = figures.threads = 0;
  }

  get isEmpty(): boolean {
    const { cpuPercent, readBytesPerSecond, writeBytesPerSecond } = this.total;
    return !(this.#count > 0 || cpuPercent > 0 || readBytesPerSecond > 0 || writeBytesPerSecond > 0);
  }

  get isForgotten(): boolean {
    return this.isEmpty && !this.total.cpuHistory.some(Boolean);
  }

  get user(): string | undefined {
    return this.#isCountExact && this.#users.size === 1 ? [...this.#users][0] : undefined;
  }

  get command(): string {
    return this.#programs.map(({ dearest }) => commandOf(dearest)).join('\n');
  }

  get detail(): string {
    const dearest = this.#named[0]?.dearest;
    if (!dearest)
      return `Processes${this.#place} that began and ended between two updates. Naming them needs BPF, and so root.`;
    return `Processes${this.#place} that exited, such as ${dearest.pid} ${commandOf(dearest)}`;
  }

  get identity(): TopEntry['identity'] {
    const programs = this.#programs.slice(0, MOST_PROGRAMS).map(({ count, cpuSeconds, dearest }) => ({
      name: dearest.name,
      count,
      cpuPercent: rounded(100 * rateOf(cpuSeconds, this.#seconds, machineCpus())),
      argv: dearest.argv,
    }));
    const parentPid = this.parent?.pid;
    const exited = { count: this.#isCountExact ? this.#count : undefined, programs };
    return {
      fields: { pid: PID_OFFSET + (parentPid ?? 0), parentPid, exited },
      unavailable: this.#isCountExact
        ? {}
        : { 'exited.count': 'some may have come and gone without being seen' },
    };
  }

  get #named(): Program[] {
    const least = this.#isCountExact ? 0 : LEAST_NAMED_SHARE * this.#gain.cpuSeconds;
    return this.#programs.filter(({ cpuSeconds }) => cpuSeconds >= least);
  }

  get #place(): string {
    return this.parent ? ` under ${this.parent.pid} ${this.parent.name}` : '';
  }

  /** As in `(40 exited under 4711 make: 20 cc1, 20 as)`. */
  label({ isFlat }: Labelling): string {
    const hasCount = this.#isCountExact && this.#count > 0;
    const named = this.#named;
    const names = named
      .slice(0, MOST_PROGRAMS)
      .map(({ count, dearest }) =>
        hasCount && count > 0 && named.length > 1 ? `${count} ${dearest.name}` : dearest.name,
      );
    if (named.length > MOST_PROGRAMS) names.push('…');
    const list = names.length === 0 ? '' : `${hasCount ? ':' : ', such as'} ${names.join(', ')}`;
    return `(${hasCount ? `${this.#count} ` : ''}exited${isFlat ? this.#place : ''}${list})`;
  }

  whyAbsent(figure: string): string | undefined {
    if (figure.startsWith('gpu')) return 'the driver does not tell of processes that have exited';
    if (!figure.endsWith('PerSecond') || Number.isNaN(this.total.cpuPercent)) return undefined;
    return this.parent?.hasIo ? "in the flat list, it is in the parent's row" : whyIoIsAbsent();
  }

  begin(): void {
    this.#gain.clear();
    this.#byName.clear();
    this.#users.clear();
    this.#count = 0;
  }

  addProcess({ row, gain, user, isCounted }: ProcessEntry): void {
    const program = this.#byName.get(row.name) ?? { count: 0, cpuSeconds: 0, dearest: row };
    this.#byName.set(row.name, program);
    program.count += isCounted ? 0 : 1;
    program.cpuSeconds += gain.cpuSeconds;
    if ((row.cpuSeconds ?? 0) > (program.dearest.cpuSeconds ?? 0)) program.dearest = row;
    this.#users.add(user);
    this.#count += isCounted ? 0 : 1;
    this.addGain(gain);
  }

  addGain({ cpuSeconds, readBytes, writeBytes }: Gain): void {
    this.#gain.add(cpuSeconds, readBytes, writeBytes);
  }

  settle(seconds: number, isCountExact: boolean): void {
    const { total, own } = this;
    const gain = this.#gain;
    const ioSeconds = this.parent?.hasIo ? seconds : Number.NaN;
    this.#seconds = seconds;
    this.#isCountExact = isCountExact;
    this.#programs = [...this.#byName.values()].sort((left, right) => right.cpuSeconds - left.cpuSeconds);
    // A negative gain corrects an interval that has been shown already.
    const cores = rateOf(Math.max(gain.cpuSeconds, 0), seconds, machineCpus());
    own.recordCpu(cores);
    total.recordCpu(cores);
    total.readBytesPerSecond = rateOf(Math.max(gain.readBytes, 0), ioSeconds);
    total.writeBytesPerSecond = rateOf(Math.max(gain.writeBytes, 0), ioSeconds);
  }
}
