import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { codeOf, IsometerError, messageOf } from '../../common/errors.js';
import { toMicrosecond } from '../../common/time.js';
import { formatBytes } from '../../metrics/format.js';
import type { Header } from '../entries.js';
import { LONG_ROW, LONGEST_ROW, readCsv } from './csv.js';
import type { UncutOverlay } from './cut.js';
import { eventsOf } from './events.js';
import { isJson, readJsonLines } from './json-lines.js';
import { LIMITS, quoted, refusal, Table } from './table.js';
import { readTimeColumn } from './time-column.js';

export { cutOverlay } from './cut.js';

async function readText(path: string): Promise<string> {
  const checkSize = (bytes: number) => {
    if (bytes <= LIMITS.bytes) return;
    const most = formatBytes(LIMITS.bytes);
    throw refusal(
      path,
      undefined,
      `an overlay may have ${most}, and this has more. Keep only the rows that you need.`,
    );
  };
  try {
    if (path !== '-') checkSize((await stat(path)).size);
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of path === '-'
      ? process.stdin
      : createReadStream(path, { highWaterMark: 2 ** 20 })) {
      bytes += chunk.length;
      checkSize(bytes);
      chunks.push(chunk);
    }
    // As a stream, it may end within a character.
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks), { stream: true });
  } catch (error) {
    if (error instanceof IsometerError) throw error;
    const isBinary = codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA';
    const cause = isBinary
      ? 'it is not UTF-8 text. Save it as CSV or JSON Lines in UTF-8.'
      : messageOf(error);
    throw refusal(path, undefined, cause);
  }
}

/** Finds out before the parser does, which would take seconds. */
function checkLines(text: string, table: Table, longest: number): void {
  let filled = 0;
  for (let start = 0, line = 1; start < text.length; line++) {
    const end = text.indexOf('\n', start) + 1 || text.length + 1;
    if (end - start > 1 && ++filled > LIMITS.lines) throw table.pastLimit('lines');
    if (end - start > longest + 1) throw table.refusal(line, LONG_ROW);
    start = end;
  }
}

export function parseOverlay(path: string, given: string, { startedAt }: Header): UncutOverlay {
  const table = new Table(path);
  const text = given.replace(/\r\n?/g, '\n');
  const isCsv = !isJson(text);
  checkLines(text, table, isCsv ? LONGEST_ROW : Infinity);
  (isCsv ? readCsv : readJsonLines)(text, table);

  const startMs = Date.parse(startedAt);
  const { msByLine, clock, column, rest, unused } = readTimeColumn(table, startMs);
  const secondsOf = (line: number) => toMicrosecond(((msByLine[line] as number) - startMs) / 1000);
  const rows = table.lines.filter((line) => !Number.isNaN(msByLine[line]));
  const { series, labels, notes } = eventsOf(table, rest, rows, secondsOf);
  if (unused.length > 0)
    notes.push(
      `The times are those of ${quoted(column.name)}, and not of ${unused.map(quoted).join(' or ')}.`,
    );
  if (rows.length > 1 && rows.every((line) => (msByLine[line] as number) % 1000 === 0))
    notes.push('The times are whole seconds, so an event may have come up to a second after its mark.');
  const refusalAt = (row: number, cause: string) =>
    refusal(
      path,
      rows[row],
      `${quoted(column.cells[column.lines.indexOf(rows[row] as number)] ?? '')} ${cause}`,
    );
  return {
    title: path === '-' || path === '/dev/stdin' ? 'standard input' : basename(path),
    series,
    labels,
    notes,
    source: { path, warnings: table.warnings, clock, seconds: rows.map(secondsOf), refusal: refusalAt },
  };
}

/** Reads a CSV or JSON Lines file, or standard input for `-`. Throws INVALID_ARGUMENT, with the line and the cause. */
export async function readOverlay(path: string, header: Header): Promise<UncutOverlay> {
  return parseOverlay(path, await readText(path), header);
}
