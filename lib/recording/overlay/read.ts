import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { codeOf, IsometerError, messageOf } from '../../common/errors.js';
import { formatBytes } from '../../metrics/format.js';
import type { Header } from '../entries.js';
import { readCsv } from './csv.js';
import type { OverlayFile } from './cut.js';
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
function countLines(text: string, table: Table): void {
  let lines = 0;
  for (const lineWithText = /[^\n]+/g; lineWithText.test(text); )
    if (++lines > LIMITS.lines) throw table.pastLimit('lines');
}

export function parseOverlay(path: string, text: string, { startedAt }: Header): OverlayFile {
  const table = new Table(path);
  const lines = text.replace(/\r\n?/g, '\n');
  countLines(lines, table);
  (isJson(lines) ? readJsonLines : readCsv)(lines, table);
  const { rest, unused, ...times } = readTimeColumn(table, Date.parse(startedAt));
  const { notes, ...events } = eventsOf(table, rest, (line) => !Number.isNaN(times.msByLine[line]));
  const choice = `The times are those of ${quoted(times.column.name)}, and not of ${unused.map(quoted).join(' or ')}.`;
  return {
    path,
    times,
    ...events,
    notes: unused.length > 0 ? [...notes, choice] : notes,
    warnings: table.warnings,
  };
}

/** Reads a CSV or JSON Lines file, or standard input for `-`. Throws INVALID_ARGUMENT, with the line and the cause. */
export async function readOverlay(path: string, header: Header): Promise<OverlayFile> {
  return parseOverlay(path, await readText(path), header);
}
