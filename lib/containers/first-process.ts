import { basename } from 'node:path';
import type { ProcessRow } from '../metrics/process-table.js';
import { describeReason } from '../metrics/reasons.js';
import type { RunResult } from './run-result.js';

const GAINS = ['cpuSeconds', 'readBytes', 'writeBytes'] as const;
const LONGEST_NAME_BYTES = 15;

const less = (total: number, part: number) => Math.max(Math.round((total - part) * 1e9) / 1e9, 0);

/** A copy of a row in which each of these fields is set or, given as undefined, is absent because it ended too soon. */
function withFields(row: ProcessRow, fields: Partial<ProcessRow>): ProcessRow {
  const changed = { ...row, ...fields };
  const unavailable = { ...row.unavailable };
  for (const [field, value] of Object.entries(fields)) {
    if (value !== undefined) delete unavailable[field];
    else unavailable[field] ??= describeReason({ kind: 'too-brief' });
    if (value === undefined) delete changed[field as keyof ProcessRow];
  }
  changed.unavailable = unavailable;
  changed.atLeast = row.atLeast?.filter((figure) => figure in changed);
  if (Object.keys(unavailable).length === 0) delete changed.unavailable;
  if (!changed.atLeast?.length) delete changed.atLeast;
  return changed;
}

/** A run's first process, of which its launcher knows more than a watch can. It is a copy of the launcher until exec. */
export class FirstProcess {
  readonly #beforeExec: ProcessRow;
  readonly #name: string;
  readonly #argv: readonly string[] | undefined;

  constructor(beforeExec: ProcessRow, command: readonly string[], readsArguments: boolean) {
    this.#beforeExec = beforeExec;
    this.#name = Buffer.from(basename(command[0] ?? '')).toString('utf8', 0, LONGEST_NAME_BYTES);
    this.#argv = readsArguments ? command : undefined;
  }

  get id(): number {
    return this.#beforeExec.id;
  }

  /** Its row as the command's: from second 0, and without what it spent on our set-up. */
  sinceExec(row: ProcessRow): ProcessRow {
    const fields: Partial<ProcessRow> = { startSeconds: 0 };
    const wasSeen = row.name !== this.#beforeExec.name;
    for (const gain of GAINS) {
      const total = row[gain];
      if (total !== undefined) fields[gain] = less(total, this.#beforeExec[gain] ?? 0);
    }
    if (!wasSeen) Object.assign(fields, { name: this.#name, peakRssBytes: undefined });
    if (!wasSeen && !fields.cpuSeconds) for (const gain of GAINS) fields[gain] = undefined;
    const lacksArguments = !wasSeen || (!row.argv && row.name === this.#name);
    if (lacksArguments && this.#argv) fields.argv = [...this.#argv];
    return withFields(row, fields);
  }

  /** The CPU time of our set-up that came after the watch's first reading. Only the launcher's report has it. */
  lateSetUpSeconds(setUpNanos: number): number {
    return Math.max(setUpNanos / 1e9 - (this.#beforeExec.cpuSeconds ?? Number.POSITIVE_INFINITY), 0);
  }

  /** The launcher reaped it, so its status is known whatever the method. */
  ended(
    row: ProcessRow,
    { exitCode, signal, wallSeconds = row.endSeconds }: RunResult,
    setUpNanos: number,
  ): ProcessRow {
    const fields: Partial<ProcessRow> = {};
    if (row.cpuSeconds) fields.cpuSeconds = less(row.cpuSeconds, this.lateSetUpSeconds(setUpNanos));
    if (exitCode !== null || signal !== null)
      Object.assign(fields, { endSeconds: wallSeconds, exitCode, signal });
    return withFields(row, fields);
  }
}
