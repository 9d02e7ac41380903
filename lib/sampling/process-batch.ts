// Turns what the addon packs into rows and spans, and says why a row lacks what it lacks.
import { signalName } from '../common/signals.js';
import { isGvisor } from '../metrics/gvisor.js';
import type { ProcessBatch, ProcessRow, ProcessSpan, ProcessTableMethod } from '../metrics/process-table.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import type { PackedProcesses } from '../native/process-watch.js';

/** The bits of a packed row's flags. */
const [ARGUMENTS_CUT, EXACT_CPU, EXACT_PEAK, EXACT_IO] = [1, 2, 4, 8];
const [KERNEL_THREAD, IO_FORBIDDEN, LEFT_CGROUP, ARGUMENTS_FROM_EXEC] = [16, 32, 64, 128];
const [HAS_ARGUMENTS, HAS_UID, HAS_END, HAS_STATUS] = [256, 512, 1024, 2048];
const [HAS_CPU, HAS_PEAK, HAS_IO] = [4096, 8192, 16_384];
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
  if (!hasEnded) return 'not-read-yet';
  if (setup.method !== 'bpf') return 'too-brief';
  return field === 'peakRssBytes' && flags & EXACT_IO ? 'peak-of-parent' : 'exit-missed';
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
  if (words[words.length - 1] === '') words.pop();
  if (!mayBeTitle || words[words.length - 1] !== '') return words;
  const length = words.findLastIndex(Boolean) + 1;
  return words.length > length + 1 ? words.slice(0, length) : words;
}

// A run unpacks thousands of rows before V8 has compiled anything, so these use plain indexes and make no closures.
const [ROW_WIDTH, SPAN_WIDTH] = [13, 14];
/** It changes no value here, but V8 then keeps a small integer in place, where it would allocate a double. */
const { round } = Math;

function unpackSpans(numbers: Float64Array, hasIo: boolean): ProcessSpan[] {
  const spans: ProcessSpan[] = [];
  for (let at = 0; at < numbers.length; at += SPAN_WIDTH) {
    spans.push({
      id: round(numbers[at] as number),
      fromSeconds: numbers[at + 1] as number,
      toSeconds: numbers[at + 2] as number,
      cpuSeconds: numbers[at + 3] as number,
      readBytes: hasIo ? round(numbers[at + 4] as number) : Number.NaN,
      writeBytes: hasIo ? round(numbers[at + 5] as number) : Number.NaN,
      unseenCpuSeconds: numbers[at + 6] as number,
      unseenReadBytes: hasIo ? round(numbers[at + 7] as number) : Number.NaN,
      unseenWriteBytes: hasIo ? round(numbers[at + 8] as number) : Number.NaN,
      rssBytes: numbers[at + 9] as number,
      threads: round(numbers[at + 10] as number),
      sharesMemory: numbers[at + 11] === 1,
      parentId: round(numbers[at + 12] as number),
      isGone: numbers[at + 13] === 1,
    });
  }
  return spans;
}

export class BatchUnpacker {
  readonly #setup: TableSetup;
  readonly #hasIo = !isGvisor();
  /** By the flags, which say what a row has. */
  readonly #caveats = new Map<number, Caveats>();
  #lastLong = { text: '', mayBeTitle: false, argv: [] as string[] };

  constructor(setup: TableSetup) {
    this.#setup = setup;
  }

  unpack({ timeSeconds, rows: numbers, texts, spans, lostRecords, failure }: PackedProcesses): ProcessBatch {
    const rows: ProcessRow[] = [];
    for (let row = 0; row * ROW_WIDTH < numbers.length; row++)
      rows.push(this.#unpackRow(numbers, texts, row));
    const batch = { timeSeconds, rows, spans: unpackSpans(spans, this.#hasIo), lostRecords };
    return failure ? { ...batch, failure: describeReason(failure) } : batch;
  }

  /** Forks repeat their parent's command line. A long one is split once, and their rows share its words. */
  #argvOf(text: string, mayBeTitle: boolean): string[] {
    if (text.length < 1024) return splitArguments(text, mayBeTitle);
    if (text !== this.#lastLong.text || mayBeTitle !== this.#lastLong.mayBeTitle)
      this.#lastLong = { text, mayBeTitle, argv: splitArguments(text, mayBeTitle) };
    return this.#lastLong.argv;
  }

  #unpackRow(numbers: Float64Array, texts: PackedProcesses['texts'], index: number): ProcessRow {
    const at = index * ROW_WIDTH;
    const flags = round(numbers[at + 12] as number);
    const row: ProcessRow = {
      id: round(numbers[at] as number),
      pid: round(numbers[at + 2] as number),
      parentPid: round(numbers[at + 3] as number),
      name: texts[3 * index] as string,
      startSeconds: numbers[at + 5] as number,
    };
    if (numbers[at + 1]) row.parentId = round(numbers[at + 1] as number);
    if (flags & HAS_ARGUMENTS) {
      row.argv = this.#argvOf(texts[3 * index + 1] as string, !(flags & ARGUMENTS_FROM_EXEC));
      if (flags & ARGUMENTS_CUT) row.argvTruncated = true;
    }
    if (flags & HAS_UID) row.uid = round(numbers[at + 4] as number);
    if (texts[3 * index + 2] !== undefined) row.user = texts[3 * index + 2];
    if (flags & HAS_END) row.endSeconds = numbers[at + 6];
    if (flags & HAS_STATUS) {
      const status = numbers[at + 7] as number;
      row.exitCode = status & 0x7f ? null : (status >> 8) & 0xff;
      row.signal = status & 0x7f ? signalName(status & 0x7f) : null;
    }
    if (flags & HAS_CPU) row.cpuSeconds = numbers[at + 8];
    if (flags & HAS_PEAK) row.peakRssBytes = round(numbers[at + 9] as number);
    if (flags & HAS_IO && this.#hasIo) {
      row.readBytes = round(numbers[at + 10] as number);
      row.writeBytes = round(numbers[at + 11] as number);
    }
    let caveats = this.#caveats.get(flags);
    if (!caveats) {
      caveats = caveatsOf(row, flags, this.#setup);
      this.#caveats.set(flags, caveats);
    }
    if (caveats.atLeast) row.atLeast = caveats.atLeast;
    if (caveats.unavailable) row.unavailable = caveats.unavailable;
    return row;
  }
}
