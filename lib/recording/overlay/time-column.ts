// Finds the column that holds the rows' times, and reads it.
import { DAY_MS } from '../../common/wall-clock.js';
import { type Cell, type CellColumn, quoted, type Table, wordsOf } from './table.js';
import { isClockAlone, isDateAlone, looksLikeTime, parseTime, rankAsTimeName, whyNotTime } from './times.js';

/** A column is judged by about this many of its cells. */
const SAMPLED_CELLS = 200;
/** A count of bytes can be as large as a time. Unless its name says so, a number is one only this near the recording. */
const NEAR_MS = 30 * DAY_MS;

export interface TimeColumn {
  /** The time of each line, by its number, as `parseTime` gives it. NaN if it has none. */
  readonly msByLine: Float64Array;
  /** `unknown` if the times have no zone, and the column's name gives none. */
  readonly clock: 'utc' | 'local' | 'unknown';
  readonly column: CellColumn;
  /** The columns that hold no time. */
  readonly rest: CellColumn[];
  /** The names of other columns of times. */
  readonly unused: string[];
}

function isMostly({ cells }: CellColumn, passes: (cell: Cell) => boolean): boolean {
  const step = Math.ceil(cells.length / SAMPLED_CELLS);
  const some = cells.filter((_, at) => at % step === 0);
  return some.length > 0 && some.filter(passes).length * 2 >= some.length;
}

/** Spreadsheets often have the date in one column and the time of day in another. */
function joinDateAndClock(columns: CellColumn[]): CellColumn[] {
  const [dates, clocks] = [isDateAlone, isClockAlone].map((is) => columns.filter((one) => isMostly(one, is)));
  const [date, clock] = [dates?.[0], clocks?.[0]];
  if (!date || !clock || dates?.length !== 1 || clocks?.length !== 1) return columns;
  const dateByLine = new Map(date.lines.map((line, at) => [line, date.cells[at]]));
  const cells = clock.lines.map((line, at) => `${dateByLine.get(line) ?? ''} ${clock.cells[at]}`.trim());
  return [{ ...clock, cells }, ...columns.filter((column) => column !== date && column !== clock)];
}

function chooseColumn(table: Table, columns: CellColumn[], startMs: number) {
  const isNear = (cell: Cell) =>
    Math.abs((parseTime(cell)?.ms ?? Infinity) - startMs) < NEAR_MS || Number.isNaN(Number(cell));
  const rankOf = ({ name }: CellColumn) => rankAsTimeName(name);
  const readable = columns.filter((column) => isMostly(column, (cell) => parseTime(cell) !== undefined));
  const meant = columns.filter((column) => isMostly(column, looksLikeTime));
  const isLikely = (column: CellColumn) => rankOf(column) > 0 || isMostly(column, isNear);
  const likely = readable.filter(isLikely);
  const isNamed = (column: CellColumn) => rankOf(column) > 0;
  // From the surest sign to the weakest. Choosing a column that cannot be read gives the error that explains it.
  const tiers = [
    readable.filter(isNamed),
    meant.filter(isNamed),
    likely,
    meant.filter(isLikely),
    columns.filter((column) => rankOf(column) > 1),
    readable,
  ];
  const [best, second] = (tiers.find((tier) => tier.length > 0) ?? []).toSorted(
    (a, b) => rankOf(b) - rankOf(a),
  );
  if (!best) {
    const [first] = columns as [CellColumn];
    throw table.refusal(
      first.lines[0],
      `no column holds times. The first begins with ${quoted(first.cells[0] ?? '')}, which ${whyNotTime(first.cells[0] ?? '')} Fields may be separated by commas, semicolons, tabs or bars.`,
    );
  }
  if (second && rankOf(second) === rankOf(best) && readable.includes(second))
    throw table.refusal(
      best.lines[0],
      `both ${quoted(best.name)} (${quoted(best.cells[0] ?? '')}) and ${quoted(second.name)} (${quoted(second.cells[0] ?? '')}) could be the time. In the header, name only the one to use "time".`,
    );
  return { column: best, others: likely.filter((column) => column !== best) };
}

export function readTimeColumn(table: Table, startMs: number): TimeColumn {
  const columns = joinDateAndClock(table.columns.filter(({ cells }) => cells.length > 0));
  if (columns.length === 0)
    throw table.refusal(undefined, 'it has no rows. Each needs a time, and a value or a label.');
  const { column, others } = chooseColumn(table, columns, startMs);
  const lastLine = table.lines.at(-1) as number;
  const msByLine = new Float64Array(lastLine + 1).fill(Number.NaN);
  let first: { line: number; hasZone: boolean } | undefined;
  for (const [at, cell] of column.cells.entries()) {
    const line = column.lines[at] as number;
    const time = parseTime(cell);
    first ??= time && { line, hasZone: time.hasZone };
    if (time && time.hasZone === first?.hasZone) msByLine[line] = time.ms;
    // These are such rows as totals, a header that is repeated, or a last line that was cut short.
    else if (first && line === lastLine && /\d/.test(`${cell}`))
      table.remark('is not a whole time, so its row was left out', line, cell);
    else if (!/\d/.test(`${cell}`)) table.remark('is not a time, so its row was left out', line, cell);
    else if (!time) throw table.refusal(line, `${quoted(cell)} ${whyNotTime(cell)}`);
    else
      throw table.refusal(
        line,
        `${quoted(cell)} has ${time.hasZone ? 'a zone' : 'no zone'}, unlike the time on line ${first?.line}. Give every time a zone, such as Z or +01:00.`,
      );
  }
  if (!first) throw table.refusal(column.lines[0], `${quoted(column.cells[0] ?? '')} ${whyNotTime('')}`);

  const rest = columns.filter((other) => other !== column && !others.includes(other));
  const isSeen = new Uint8Array(lastLine + 1);
  for (const line of column.lines) isSeen[line] = 1;
  for (const { lines, cells } of rest)
    for (const [at, line] of lines.entries())
      if (!isSeen[line]) {
        isSeen[line] = 1;
        table.remark('has no time, so its row was left out', line, cells[at] as Cell);
      }

  const words = wordsOf(column.name);
  const isUtc = first.hasZone || words.includes('utc') || words.includes('gmt');
  if (!first.hasZone && /(?:utc|gmt) ?[+-]\d/i.test(column.name))
    throw table.refusal(first.line, `the offset in ${quoted(column.name)} is not read. Add it to each time.`);
  const clock = isUtc ? 'utc' : words.includes('local') ? 'local' : 'unknown';
  return { msByLine, clock, column, rest, unused: others.map(({ name }) => name) };
}
