// A recording's readings as lines of text, with counters as the totals that they are.
import { writeKindOf } from '../metrics/method.js';
import {
  allColumnsOf,
  columnsOf,
  coverageNameOf,
  type EntrySink,
  type Header,
  type Readings,
  type RecordedColumn,
  type RecordedTarget,
} from '../recording/entries.js';
import { WRITE_BYTES } from '../recording/summary.js';
import { csvCell, csvLine } from './csv.js';

const JSON_LINES_VERSION = 1;

/** The last column of a row that has `io.writeBytes`, which says what that counts. */
const WRITE_KIND = `${WRITE_BYTES}.counts`;

type Write = (text: string) => void;

function valueColumnsOf(columns: readonly RecordedColumn[]) {
  return columns.flatMap(({ name, hasCoverage }) => [
    { name, of: (readings: Readings) => readings.columns[name] },
    ...(hasCoverage
      ? [{ name: coverageNameOf(name), of: (readings: Readings) => readings.coverage[name] }]
      : []),
  ]);
}

/** Made a second at a time, because `toISOString` would be the most costly step of an export. */
function wallClock({ startedAt }: Header): (seconds: number) => string {
  const startMs = Date.parse(startedAt);
  let known = { second: Number.NaN, text: '' };
  return (seconds) => {
    const ms = Math.round(startMs + seconds * 1000);
    const second = Math.floor(ms / 1000);
    if (second !== known.second) known = { second, text: new Date(ms).toISOString().slice(0, -4) };
    return `${known.text}${`${ms % 1000}`.padStart(3, '0')}Z`;
  };
}

const hasWrites = (columns: readonly RecordedColumn[]) => columns.some(({ name }) => name === WRITE_BYTES);

function writeKindAt({ columns }: Readings, row: number, target: RecordedTarget | undefined) {
  return Number.isFinite(columns[WRITE_BYTES]?.[row]) ? writeKindOf(target?.method.io) : undefined;
}

/** Calls `writeRows` with each batch of readings, and with the targets as `identityOf` words them. */
function rowSink(
  identityOf: (target: RecordedTarget) => string,
  writeRows: (
    readings: Readings,
    targets: ReadonlyMap<number | undefined, RecordedTarget & { identity: string }>,
  ) => void,
): EntrySink {
  const targets = new Map<number | undefined, RecordedTarget & { identity: string }>();
  return {
    add(entry) {
      if (entry.type === 'target') targets.set(entry.id, { ...entry, identity: identityOf(entry) });
      if (entry.type === 'ended') targets.delete(entry.id);
      if (entry.type === 'readings') writeRows(entry, targets);
    },
    finish() {},
  };
}

/** One table for all families. Only a recording with children has the column `parent`. */
export function csvExport(header: Header, write: Write): EntrySink {
  const all = allColumnsOf(header);
  const columns = valueColumnsOf(all);
  const tellsWrites = hasWrites(all);
  const timeOf = wallClock(header);
  const fields = ['kind', 'name', 'pid', ...(header.children?.length ? (['parent'] as const) : [])] as const;
  const names = [...columns.map(({ name }) => name), ...(tellsWrites ? [WRITE_KIND] : [])];
  write(csvLine(['time', 'timeSeconds', 'tick', 'target', ...fields, ...names]));
  return rowSink(
    (target) => [target.id, ...fields.map((field) => target[field])].map(csvCell).join(','),
    (readings, targets) => {
      const values = columns.map(({ of }) => of(readings));
      readings.timeSeconds.forEach((seconds, row) => {
        const target = targets.get(readings.targetIds[row]);
        let line = `${timeOf(seconds)},${seconds},${readings.ticks[row]},${target?.identity}`;
        for (const column of values) line += `,${csvCell(column?.[row])}`;
        if (tellsWrites) line += `,${writeKindAt(readings, row, target) ?? ''}`;
        write(`${line}\n`);
      });
    },
  );
}

/** Each line has only the columns of its own family. */
export function jsonLinesExport(header: Header, write: Write): EntrySink {
  const timeOf = wallClock(header);
  return rowSink(
    ({ id, kind, name, pid, parent }) => JSON.stringify({ target: id, kind, name, pid, parent }).slice(1, -1),
    (readings, targets) => {
      const columns = valueColumnsOf(columnsOf(header, readings.childKind));
      const keys = columns.map(({ name }) => `,${JSON.stringify(name)}:`);
      const values = columns.map(({ of }) => of(readings));
      readings.timeSeconds.forEach((seconds, row) => {
        const target = targets.get(readings.targetIds[row]);
        let line = `{"schemaVersion":${JSON_LINES_VERSION},"time":"${timeOf(seconds)}","timeSeconds":${seconds},"tick":${readings.ticks[row]},${target?.identity}`;
        for (const [index, column] of values.entries())
          line += `${keys[index]}${Number.isFinite(column?.[row]) ? column?.[row] : null}`;
        const writeKind = writeKindAt(readings, row, target);
        write(`${line}${writeKind ? `,"${WRITE_KIND}":"${writeKind}"` : ''}}\n`);
      });
    },
  );
}
