// Finds the table within a CSV file: its separator, its header and its rows.
import { CsvError, type Options, parse } from 'csv-parse/sync';
import { type CellColumn, LIMITS, quoted, type Table, withUnit } from './table.js';
import { looksLikeTime, parseTime, rankAsTimeName } from './times.js';

/** A comma may be a decimal one, so it is the last choice. */
const SEPARATORS = ['\t', ';', '|', ','];
/** The header and the first rows are sought in this much of the file. */
const HEAD = { characters: 2 ** 16, records: 200 };
export const LONGEST_ROW = 2 ** 20;
export const LONG_ROW = 'a row may have 1 MiB, and this has more. Is a quote left open, or is this not CSV?';
const COMMENT = /^(?:#|\/\/)\s*/;

interface Row {
  /** The line on which it begins. */
  readonly line: number;
  readonly cells: string[];
}

const filledIn = (cells: readonly string[]) => cells.filter(Boolean).length;
const lineBreaksIn = (text: string) => (text.includes('\n') ? text.split('\n').length - 1 : 0);

/** Visits each row that holds anything. */
function eachRow(text: string, options: Options, visit: (row: Row) => void): void {
  parse(text, {
    record_delimiter: '\n',
    ltrim: true,
    relax_quotes: true,
    relax_column_count: true,
    skip_empty_lines: true,
    max_record_size: LONGEST_ROW,
    ...options,
    on_record(fields, { lines }) {
      const cells = fields.map((field) => field.trim());
      const line = fields.reduce((line, field) => line - lineBreaksIn(field), lines);
      if (cells.some(Boolean)) visit({ line, cells });
      return null;
    },
  });
}

/** The first rows, as one separator splits them, and the column in which most of them have a time. */
function sample(text: string, separator: string) {
  const rows: Row[] = [];
  const options = { delimiter: separator, to: HEAD.records, skip_records_with_error: true };
  eachRow(text.slice(0, HEAD.characters), options, (row) => rows.push(row));
  const counts: number[] = [];
  for (const { cells } of rows)
    for (const [at, cell] of cells.slice(0, LIMITS.columns).entries())
      counts[at] = (counts[at] ?? 0) + Number(looksLikeTime(cell));
  const timeAt = Math.max(counts.indexOf(Math.max(...counts)), 0);
  const timed = rows.filter(({ cells }) => looksLikeTime(cells[timeAt] ?? ''));
  const split = (some: Row[]) => some.filter(({ cells }) => cells.length > 1).length;
  return { separator, rows, timeAt, timed, score: split(timed) * HEAD.records + split(rows) };
}

type Sample = ReturnType<typeof sample>;

function bestSample(text: string): Sample {
  const declared = /^"?sep=(.)/i.exec(text)?.[1];
  const samples = (declared ? [declared] : SEPARATORS).map((separator) => sample(text, separator));
  // A title or a comment may add a little to the score of a comma.
  const most = Math.max(...samples.map(({ score }) => score));
  const isEnough = ({ score }: Sample) => score >= (most < HEAD.records ? most : most * 0.8);
  return samples.find(isEnough) as Sample;
}

/** The row that names the columns, if there is one. Titles and an export's details may stand above it. */
function findHeader({ rows, timeAt, timed }: Sample): Row | undefined {
  const isComment = ({ cells }: Row) => COMMENT.test(cells[0] ?? '');
  const data = timed.filter((row) => !isComment(row));
  const widths = (data.length > 0 ? data : rows).map(({ cells }) => filledIn(cells)).sort((a, b) => a - b);
  const width = widths[widths.length >> 1] ?? 0;
  const above = (line = Infinity) =>
    rows.filter((row) => row.line < line && !row.cells.some(looksLikeTime) && !/^sep=/i.test(`${row.cells}`));
  const namesTime = ({ cells }: Row) =>
    filledIn(cells) >= Math.min(width, 2) &&
    (data.length > 0 ? [cells[timeAt] ?? ''] : cells).some((name) => rankAsTimeName(name) > 1);
  // A detail such as "Exported at" has a time too, but is narrower than the rows.
  const firstLine = (data.find(({ cells }) => filledIn(cells) >= width) ?? data[0])?.line;
  const named = above(firstLine).findLast(namesTime) ?? above(data.at(-1)?.line).find(namesTime);
  if (named && !isComment(named)) return named;
  const wordy = above(firstLine).filter(
    (row) =>
      !isComment(row) &&
      row.cells.every((cell) => !/^[-+]?[\d.,]+$/.test(cell) || cell === '-') &&
      // pandas leaves the name of its index empty.
      filledIn(row.cells) + Number(row.cells[0] === '') >= Math.min(width, 2),
  );
  const most = Math.max(...wordy.map(({ cells }) => filledIn(cells)));
  const widest = wordy.findLast(({ cells }) => filledIn(cells) === most);
  // numpy and gnuplot write the header as a comment.
  return widest ?? (named && named.line < (firstLine ?? Infinity) ? named : undefined);
}

/** The header's names, each with what a row of units beneath it adds, and the line on which the rows begin. */
function layoutOf(head: Sample): { names?: string[]; firstLine: number } {
  const { rows, timed } = head;
  const header = findHeader(head);
  if (!header) return { firstLine: 1 };
  const [next, after] = rows.slice(rows.indexOf(header) + 1);
  const isUnits = next && after && after === timed[0] && !/\d|^#/.test(`${next.cells}`);
  const names = header.cells.map((cell, at) => {
    const name = at === 0 ? cell.replace(COMMENT, '') : cell;
    const unit = isUnits && next.cells[at]?.replace(/^[[(]|[\])]$|^[-:]+$/g, '');
    return withUnit(name, unit || '');
  });
  return { names, firstLine: isUnits ? after.line : header.line + 1 };
}

/** Finds out before the parser does, which would take many seconds. A quote is followed only to the end of its line. */
function checkFields(text: string, separator: string, table: Table): void {
  let isQuoted = false;
  for (let at = 0, fields = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"' || character === '\n') isQuoted = character === '"' && !isQuoted;
    const endsField = character === '\n' ? text[at - 1] !== '\n' : character === separator && !isQuoted;
    if (endsField && ++fields > LIMITS.fields) throw table.pastLimit('fields');
  }
}

/** `text` has a line feed at the end of each line. */
export function readCsv(text: string, table: Table): void {
  const head = bestSample(text);
  const { separator, timeAt } = head;
  const { names, firstLine } = layoutOf(head);
  checkFields(text, separator, table);
  table.separator = separator;
  const columnAt = (at: number, line: number) => {
    for (let next = table.columns.length; next <= at; next++)
      table.addColumn(names?.[next] || `column ${next + 1}`, line);
    return table.columns[at] as CellColumn;
  };
  for (const { line, cells } of head.timed)
    if (line < firstLine && !COMMENT.test(cells[0] ?? ''))
      table.remark('stands above the header, and was left out', line, cells.join(separator));

  const hasTime = (cells: string[]) => parseTime(cells[timeAt]?.trim() ?? '') !== undefined;
  let narrowest = Infinity;
  const add = ({ line, cells }: Row) => {
    if ((COMMENT.test(cells[0] ?? '') && !hasTime(cells)) || (line === 1 && /^sep=/i.test(text))) return;
    if (names && cells.findLastIndex(Boolean) >= names.length)
      throw table.refusal(
        line,
        `${quoted(cells.join(separator))} has more fields than the header's ${names.length}. Put quotes around any number or text that holds a ${quoted(separator)}.`,
      );
    narrowest = Math.min(narrowest, cells.length);
    table.lines.push(line);
    for (const [at, cell] of cells.entries()) {
      const [, ...more] = cell.includes('\n') ? cell.split('\n') : [];
      if (more.some((rest) => rest.includes(separator) && hasTime(rest.split(separator))))
        throw table.refusal(line, `the quote before ${quoted(cell)} takes in the rows below. Close it.`);
      if (cell) table.addCell(columnAt(at, line), line, cell);
    }
  };

  // Each row waits for the next, because the last may have been cut short by a writer that is still at work.
  let last: Row | undefined;
  const lastBreak = text.lastIndexOf('\n');
  const remarkCut = (line: number) =>
    table.remark('is cut short, and was left out', line, text.slice(lastBreak + 1));
  try {
    eachRow(text, { delimiter: separator, from_line: firstLine }, (row) => {
      if (last) add(last);
      last = row;
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const line = last ? last.line + lineBreaksIn(last.cells.join()) + 1 : firstLine;
    if (error.code === 'CSV_MAX_RECORD_SIZE') throw table.refusal(line, LONG_ROW);
    if (error.code !== 'CSV_QUOTE_NOT_CLOSED' || line !== error.lines || text.endsWith('\n'))
      throw table.refusal(line, 'a quote is opened in this row, and never closed. Close it, or remove it.');
    if (last) add(last);
    remarkCut(line);
    return;
  }
  if (!last) return;
  const isNarrow = table.lines.length > 0 && last.cells.length < narrowest;
  if (isNarrow && text.slice(lastBreak + 1).trim() && !COMMENT.test(last.cells[0] ?? ''))
    remarkCut(last.line);
  else add(last);
}
