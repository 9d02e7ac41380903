// A recording's readings as lines of text, with counters as the totals that they are.
import {
  coverageNameOf,
  type EntrySink,
  type Header,
  type Readings,
  type RecordedTarget,
} from '../recording/entries.js';
import { csvCell, csvLine } from './csv.js';

const JSON_LINES_VERSION = 1;

type Write = (text: string) => void;

function valueColumnsOf({ columns }: Header) {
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

export function csvExport(header: Header, write: Write): EntrySink {
  const columns = valueColumnsOf(header);
  const timeOf = wallClock(header);
  const targets = new Map<number | undefined, string>();
  write(
    csvLine([
      'time',
      'timeSeconds',
      'tick',
      'target',
      'kind',
      'name',
      'pid',
      ...columns.map(({ name }) => name),
    ]),
  );
  return {
    add(entry) {
      if (entry.type === 'target')
        targets.set(entry.id, [entry.id, entry.kind, entry.name, entry.pid].map(csvCell).join(','));
      if (entry.type === 'ended') targets.delete(entry.id);
      if (entry.type !== 'readings') return;
      const values = columns.map(({ of }) => of(entry));
      entry.timeSeconds.forEach((seconds, row) => {
        let line = `${timeOf(seconds)},${seconds},${entry.ticks[row]},${targets.get(entry.targetIds[row])}`;
        for (const column of values) line += `,${csvCell(column?.[row])}`;
        write(`${line}\n`);
      });
    },
    finish() {},
  };
}

const identityOf = ({ id, kind, name, pid }: RecordedTarget) =>
  JSON.stringify({ target: id, kind, name, pid }).slice(1, -1);

export function jsonLinesExport(header: Header, write: Write): EntrySink {
  const columns = valueColumnsOf(header);
  const keys = columns.map(({ name }) => `,${JSON.stringify(name)}:`);
  const timeOf = wallClock(header);
  const targets = new Map<number | undefined, string>();
  return {
    add(entry) {
      if (entry.type === 'target') targets.set(entry.id, identityOf(entry));
      if (entry.type === 'ended') targets.delete(entry.id);
      if (entry.type !== 'readings') return;
      const values = columns.map(({ of }) => of(entry));
      entry.timeSeconds.forEach((seconds, row) => {
        let line = `{"schemaVersion":${JSON_LINES_VERSION},"time":"${timeOf(seconds)}","timeSeconds":${seconds},"tick":${entry.ticks[row]},${targets.get(entry.targetIds[row])}`;
        for (const [index, column] of values.entries())
          line += `${keys[index]}${Number.isFinite(column?.[row]) ? column?.[row] : null}`;
        write(`${line}}\n`);
      });
    },
    finish() {},
  };
}
