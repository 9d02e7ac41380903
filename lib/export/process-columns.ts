// How a process table travels to the browser: as columns of small whole numbers, which compress well and parse fast.
// Browsers load this too.
import type { ProcessRow, ProcessSpan, ProcessTable } from '../metrics/process-table.js';
import { programOf } from '../processes/programs.js';
import { Commands, type PackedCommands, packCommands } from './process-commands.js';

export interface ProcessData extends Omit<ProcessTable, 'rows' | 'spans'> {
  /** The JSON of `ProcessColumns`, deflated, in base 64. */
  readonly columns: string;
}

/** Null is an absent value. */
type Column = (number | null)[];

export interface ProcessColumns {
  readonly rows: Record<string, Column>;
  /** The other fields of rows, which take few values: each set of them once, and the number of each row's. */
  readonly traits: readonly object[];
  readonly traitOfRow: readonly number[];
  readonly commands: PackedCommands;
  /** A process's spans are together. */
  readonly spans: Record<string, Column>;
}

/** A value is multiplied by `scale` and rounded. One that `rises` is stored as a step from the value before it. */
interface Coding {
  readonly scale: number;
  readonly rises: boolean;
}

const SERIAL = { scale: 1, rises: true };
const COUNT = { scale: 1, rises: false };
const MOMENT = { scale: 1e6, rises: true };
const SECONDS = { scale: 1e6, rises: false };

const ROW_CODINGS = {
  id: SERIAL,
  parentId: SERIAL,
  pid: SERIAL,
  parentPid: SERIAL,
  startSeconds: MOMENT,
  endSeconds: MOMENT,
  cpuSeconds: SECONDS,
  peakRssBytes: COUNT,
  readBytes: COUNT,
  writeBytes: COUNT,
} satisfies Partial<Record<keyof ProcessRow, Coding>>;

const SPAN_CODINGS: Record<keyof ProcessSpan, Coding> = {
  id: SERIAL,
  fromSeconds: MOMENT,
  toSeconds: MOMENT,
  cpuSeconds: SECONDS,
  readBytes: COUNT,
  writeBytes: COUNT,
  unseenCpuSeconds: SECONDS,
  unseenReadBytes: COUNT,
  unseenWriteBytes: COUNT,
  rssBytes: COUNT,
  threads: COUNT,
  sharesMemory: COUNT,
  parentId: SERIAL,
  isGone: COUNT,
};

function encode<Field extends string>(
  items: readonly Partial<Record<NoInfer<Field>, number | boolean>>[],
  codings: Record<Field, Coding>,
): Record<string, Column> {
  const columnOf = (field: Field) => {
    const { scale, rises } = codings[field];
    let last = 0;
    return items.map((item) => {
      const value = Math.round(Number(item[field]) * scale);
      if (!Number.isFinite(value)) return null;
      const stored = value - last;
      if (rises) last = value;
      return stored;
    });
  };
  return Object.fromEntries(Object.keys(codings).map((field) => [field, columnOf(field as Field)]));
}

/** NaN is an absent value. */
function decode<Field extends string>(columns: Record<string, Column>, codings: Record<Field, Coding>) {
  const valuesOf = (field: Field) => {
    const { scale, rises } = codings[field];
    const column = columns[field] as Column;
    const values = new Float64Array(column.length);
    for (let at = 0, last = 0; at < column.length; at++) {
      const value = last + (column[at] ?? Number.NaN);
      if (rises && !Number.isNaN(value)) last = value;
      values[at] = value / scale;
    }
    return (at: number) => values[at] as number;
  };
  const fields = Object.keys(codings) as Field[];
  return Object.fromEntries(fields.map((field) => [field, valuesOf(field)])) as Record<
    Field,
    (at: number) => number
  >;
}

export function toColumns({ rows, spans }: ProcessTable): ProcessColumns {
  const traits = new Map<string, number>();
  const traitOfRow = rows.map((row) => {
    const { argvTruncated, uid, user, exitCode, signal, atLeast, unavailable } = row;
    const name = programOf(row);
    const text = JSON.stringify({ name, argvTruncated, uid, user, exitCode, signal, atLeast, unavailable });
    return traits.get(text) ?? traits.set(text, traits.size).size - 1;
  });
  return {
    rows: encode(rows, ROW_CODINGS),
    traits: [...traits.keys()].map((text) => JSON.parse(text)),
    traitOfRow,
    commands: packCommands(rows.map(({ argv }) => argv)),
    spans: encode(
      spans.toSorted((a, b) => a.id - b.id),
      SPAN_CODINGS,
    ),
  };
}

/** Times are to the microsecond. A row's `name` is its program's in full, and its `argv` is in `commands`. */
export function fromColumns(columns: ProcessColumns) {
  const row = decode(columns.rows, ROW_CODINGS);
  const known = (value: number) => (Number.isNaN(value) ? undefined : value);
  const rows = columns.traitOfRow.map(
    (trait, at): ProcessRow => ({
      id: row.id(at),
      parentId: known(row.parentId(at)),
      pid: row.pid(at),
      parentPid: row.parentPid(at),
      startSeconds: row.startSeconds(at),
      endSeconds: known(row.endSeconds(at)),
      cpuSeconds: known(row.cpuSeconds(at)),
      peakRssBytes: known(row.peakRssBytes(at)),
      readBytes: known(row.readBytes(at)),
      writeBytes: known(row.writeBytes(at)),
      ...(columns.traits[trait] as Pick<ProcessRow, 'name'>),
    }),
  );
  const span = decode(columns.spans, SPAN_CODINGS);
  const spans = (columns.spans.id as Column).map(
    (_, at): ProcessSpan => ({
      id: span.id(at),
      fromSeconds: span.fromSeconds(at),
      toSeconds: span.toSeconds(at),
      cpuSeconds: span.cpuSeconds(at),
      readBytes: span.readBytes(at),
      writeBytes: span.writeBytes(at),
      unseenCpuSeconds: span.unseenCpuSeconds(at),
      unseenReadBytes: span.unseenReadBytes(at),
      unseenWriteBytes: span.unseenWriteBytes(at),
      rssBytes: span.rssBytes(at),
      threads: span.threads(at),
      sharesMemory: span.sharesMemory(at) === 1,
      parentId: span.parentId(at),
      isGone: span.isGone(at) === 1,
    }),
  );
  return { rows, spans, commands: new Commands(columns.commands) };
}
