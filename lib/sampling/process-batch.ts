// Turns what the addon packs into rows and spans, and says why a row lacks what it lacks.
import { signalName } from '../common/signals.js';
import { isGvisor } from '../metrics/gvisor.js';
import type { ProcessBatch, ProcessRow, ProcessSpan, ProcessTableMethod } from '../metrics/process-table.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import type { PackedProcesses } from '../native/process-watch.js';

/** The bits of a packed row's flags. */
const [ARGUMENTS_CUT, EXACT_CPU, EXACT_PEAK, EXACT_IO] = [1, 2, 4, 8];
const [KERNEL_THREAD, IO_FORBIDDEN, LEFT_CGROUP, ARGUMENTS_FROM_EXEC] = [16, 32, 64, 128];
const FIGURES = [
  ['cpuSeconds', EXACT_CPU],
  ['peakRssBytes', EXACT_PEAK],
  ['readBytes', EXACT_IO],
  ['writeBytes', EXACT_IO],
] as const;
const OPTIONAL_FIELDS = ['argv', 'uid', 'exitCode', ...FIGURES.map(([field]) => field)] as const;

/** How a table was made. */
export interface TableSetup {
  readonly method: ProcessTableMethod;
  readonly readsArguments: boolean;
}

function whyAbsent(field: string, flags: number, hasEnded: boolean, setup: TableSetup): Reason['kind'] {
  const isIo = field === 'readBytes' || field === 'writeBytes';
  if (field === 'argv' && !setup.readsArguments) return 'arguments-left-out';
  if (field === 'exitCode') {
    if (flags & LEFT_CGROUP) return 'left-cgroup';
    return setup.method === 'bpf' ? 'exit-missed' : 'status-needs-bpf';
  }
  if (flags & KERNEL_THREAD && !isIo) return 'kernel-thread';
  if (isIo && isGvisor()) return 'not-in-gvisor';
  if (isIo && flags & IO_FORBIDDEN) return 'io-forbidden';
  return hasEnded ? 'too-brief' : 'not-read-yet';
}

/** Rows that lack the same fields for the same reasons share one such object. */
type Caveats = Pick<ProcessRow, 'atLeast' | 'unavailable'>;

function caveatsOf(row: ProcessRow, flags: number, setup: TableSetup): Caveats {
  const hasEnded = row.endSeconds !== undefined;
  const absent = OPTIONAL_FIELDS.filter(
    (field) => row[field] === undefined && (hasEnded || field !== 'exitCode'),
  );
  const inexact = FIGURES.filter(
    ([field, exact]) => hasEnded && row[field] !== undefined && !(flags & exact),
  );
  const caveats: Caveats = {};
  if (inexact.length > 0) caveats.atLeast = Object.freeze(inexact.map(([field]) => field));
  const explain = (field: string) => [
    field,
    describeReason({ kind: whyAbsent(field, flags, hasEnded, setup) } as Reason),
  ];
  if (absent.length > 0) caveats.unavailable = Object.freeze(Object.fromEntries(absent.map(explain)));
  return caveats;
}

/** A title that a process gave itself is often padded with zeros, which are no arguments. */
function splitArguments(text: string, mayBeTitle: boolean): string[] {
  const words = text.split('\0');
  if (words.at(-1) === '') words.pop();
  const length = words.findLastIndex(Boolean) + 1;
  return mayBeTitle && words.length > length + 1 ? words.slice(0, length) : words;
}

function unpackSpans(numbers: Float64Array): ProcessSpan[] {
  const spans: ProcessSpan[] = [];
  let taken = 0;
  const next = () => numbers[taken++] as number;
  const nextIo = isGvisor() ? () => next() * Number.NaN : next;
  while (taken < numbers.length) {
    spans.push({
      id: next(),
      fromSeconds: next(),
      toSeconds: next(),
      cpuSeconds: next(),
      readBytes: nextIo(),
      writeBytes: nextIo(),
      unseenCpuSeconds: next(),
      unseenReadBytes: nextIo(),
      unseenWriteBytes: nextIo(),
      rssBytes: next(),
      threads: next(),
      sharesMemory: next() === 1,
      parentId: next(),
      isGone: next() === 1,
    });
  }
  return spans;
}

export class BatchUnpacker {
  readonly #setup: TableSetup;
  readonly #caveats = new Map<number, Caveats>();

  constructor(setup: TableSetup) {
    this.#setup = setup;
  }

  unpack({ timeSeconds, rows: numbers, texts, spans, lostRecords, failure }: PackedProcesses): ProcessBatch {
    const rows: ProcessRow[] = [];
    let taken = 0;
    const next = () => numbers[taken++] as number;
    for (let text = 0; text < texts.length; text += 3) {
      rows.push(this.#unpackRow(next, texts[text] as string, texts[text + 1], texts[text + 2]));
    }
    const batch = { timeSeconds, rows, spans: unpackSpans(spans), lostRecords };
    return failure ? { ...batch, failure: describeReason(failure) } : batch;
  }

  #unpackRow(next: () => number, name: string, commandLine?: string, user?: string): ProcessRow {
    const [id, parentId, pid, parentPid, uid] = [next(), next(), next(), next(), next()];
    const [startSeconds, endSeconds, status] = [next(), next(), next()];
    const figures = [next(), next(), next(), next()];
    const flags = next();
    const row: ProcessRow = { id, pid, parentPid, name, startSeconds };
    // It notes which fields the row has, one bit each, after the flags.
    let shape = flags;
    const has = (isPresent: boolean) => {
      shape = shape * 2 + Number(isPresent);
      return isPresent;
    };
    if (parentId) row.parentId = parentId;
    if (has(commandLine !== undefined)) {
      row.argv = splitArguments(commandLine as string, !(flags & ARGUMENTS_FROM_EXEC));
      if (flags & ARGUMENTS_CUT) row.argvTruncated = true;
    }
    if (has(!Number.isNaN(uid))) row.uid = uid;
    if (user !== undefined) row.user = user;
    if (has(!Number.isNaN(endSeconds))) row.endSeconds = endSeconds;
    if (has(!Number.isNaN(endSeconds + status))) {
      const signal = status & 0x7f;
      row.exitCode = signal ? null : (status >> 8) & 0xff;
      row.signal = signal ? signalName(signal) : null;
    }
    FIGURES.forEach(([field, exact], at) => {
      const value = figures[at] as number;
      if (has(!Number.isNaN(value) && !(exact === EXACT_IO && isGvisor()))) row[field] = value;
    });
    const caveats = this.#caveats.get(shape) ?? caveatsOf(row, flags, this.#setup);
    this.#caveats.set(shape, caveats);
    return Object.assign(row, caveats);
  }
}
