// A file's cells, whatever its format, before anything is made of them.
import { invalidArgument } from '../../common/errors.js';
import { printable } from '../../common/text.js';
import { formatCount } from '../../metrics/format.js';

export const LIMITS = { bytes: 256 * 2 ** 20, lines: 2_000_000, columns: 256, fields: 10_000_000 } as const;

const LONGEST_QUOTE = 60;
/** What programs and spreadsheets write where they have no value. */
const MISSING = /^(?:|-+|[–—]|n\/?a|<na>|nan|nat|null|undefined|\\n|#(?:n\/a|name\?|[a-z/0]+!))$/i;

export type Cell = string | number;

/** Only the cells that hold something, each with the number of its line. */
export interface CellColumn {
  readonly name: string;
  readonly lines: number[];
  readonly cells: Cell[];
}

export const shortened = (text: string, length: number) =>
  text.length > length ? `${text.slice(0, length).replace(/\p{Cs}$/u, '')}…` : text;

export const quoted = (cell: Cell) => `"${printable(shortened(`${cell}`, LONGEST_QUOTE))}"`;

/** The words of a column's name, in lower case, however they were joined. */
export const wordsOf = (name: string): string[] =>
  name
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .match(/[\p{L}\d]+/gu) ?? [];

export const withUnit = (name: string, unit: string) =>
  unit && wordsOf(name).at(-1) !== unit.toLowerCase() ? `${name} (${unit})` : name;

export class Table {
  readonly path: string;
  readonly columns: CellColumn[] = [];
  /** The line of each row. */
  readonly lines: number[] = [];
  /** For each cause, how many lines or values it concerns, and the first of them. */
  readonly #remarks = new Map<string, { count: number; line: number; cell: Cell }>();
  /** A CSV file's. */
  separator: string | undefined;

  constructor(path: string) {
    this.path = path;
  }

  addColumn(name: string, line: number): CellColumn {
    if (this.columns.length === LIMITS.columns) throw this.pastLimit('columns', line);
    const column = { name, lines: [], cells: [] };
    this.columns.push(column);
    return column;
  }

  addCell(column: CellColumn, line: number, cell: Cell): void {
    if (typeof cell === 'string' && MISSING.test(cell)) return;
    column.lines.push(line);
    column.cells.push(cell);
  }

  /** For what the user should know of a line, though the file can be read. */
  remark(cause: string, line: number, cell: Cell): void {
    const known = this.#remarks.get(cause);
    if (known) known.count++;
    else this.#remarks.set(cause, { count: 1, line, cell });
  }

  get warnings(): string[] {
    return [...this.#remarks].map(
      ([cause, { count, line, cell }]) =>
        `${this.path}, line ${line}${count > 1 ? ` and ${formatCount(count - 1)} more` : ''}: ${quoted(cell)} ${cause}.`,
    );
  }

  refusal(line: number | undefined, message: string) {
    return refusal(this.path, line, message);
  }

  pastLimit(limit: 'lines' | 'columns' | 'fields', line?: number) {
    return this.refusal(
      line,
      `an overlay may have ${formatCount(LIMITS[limit])} ${limit}, and this has more. Keep only those that you need.`,
    );
  }
}

export const refusal = (path: string, line: number | undefined, message: string) =>
  invalidArgument(`--overlay ${printable(path)}${line ? `, line ${line}` : ''}: ${message}`);
