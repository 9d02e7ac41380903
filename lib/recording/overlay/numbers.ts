// Reads a column of numbers, with whichever decimal mark and units it has.
import { type Cell, type CellColumn, quoted, type Table } from './table.js';

export type DecimalMark = '.' | ',';

const NANOSECONDS = new Map(
  Object.entries({ ns: 1, us: 1e3, µs: 1e3, μs: 1e3, ms: 1e6, s: 1e9, sec: 1e9, min: 6e10, h: 3.6e12 }),
);
/** Only these, so that "3 replicas" and "5xx" stay text. */
const UNIT = `(?:${[...NANOSECONDS.keys()].join('|')}|(?:nano|micro|milli)?seconds|secs|msec|[kKMGT]i?B|B|bytes|%|[rq]ps|fps|[kMG]?(?:Hz|bps)|°[CF]|W|req|ops)?(?:/s(?:ec)?)?`;
const QUANTITY = new RegExp(
  String.raw`^([-+−]?)([\d.,][\d.,' ’\u00a0\u202f]{0,40}?)([eE][-+]?\d+)?\s?(${UNIT})$`,
);
const PLAIN = /^-?\d+$/;

const digitsWith = (mark: string, group: string) =>
  new RegExp(String.raw`^(?:\d*|[1-9]\d{0,2}(?:[${group}' ’\u00a0\u202f]\d{3})+)(?:[${mark}]\d*)?$`);
const DIGITS = { '.': digitsWith('.', ','), ',': digitsWith(',', '.') };
/** With several points and no comma, it is more likely an address or a version. */
const DOTTED = /^\d+(?:\.\d+){2,}$/;

/** What a cell means under each decimal mark. NaN where that mark does not fit it. */
interface Quantity extends Record<DecimalMark, number> {
  readonly unit: string;
}

function parseQuantity(cell: Cell): Quantity | undefined {
  if (typeof cell === 'number' || PLAIN.test(cell)) {
    const value = Number(cell);
    return Number.isFinite(value) ? { '.': value, ',': value, unit: '' } : undefined;
  }
  const [, sign, digits, exponent = '', unit = ''] = QUANTITY.exec(cell) ?? [];
  if (digits === undefined) return undefined;
  const under = (mark: DecimalMark) => {
    if (!DIGITS[mark].test(digits)) return Number.NaN;
    const bare = digits.replace(mark === '.' ? /[^\d.]/g : /[^\d,]/g, '').replace(',', '.');
    return Number(`${sign && sign !== '+' ? '-' : ''}${bare}${exponent}`);
  };
  const quantity = { '.': under('.'), ',': under(','), unit };
  return Number.isFinite(quantity['.']) || Number.isFinite(quantity[',']) ? quantity : undefined;
}

/** A column of which at least half is numbers. */
export class NumberColumn {
  readonly source: CellColumn;
  /** For each mark, the index of the first cell that can only be read with it. */
  readonly #proofs: Partial<Record<DecimalMark, number>> = {};
  #count = 0;

  static of(source: CellColumn): NumberColumn | undefined {
    const column = new NumberColumn(source);
    return column.#count * 2 >= source.cells.length ? column : undefined;
  }

  private constructor(source: CellColumn) {
    this.source = source;
    for (const [at, cell] of source.cells.entries()) {
      const quantity = parseQuantity(cell);
      if (!quantity || (Number.isNaN(quantity['.']) && DOTTED.test(`${cell}`))) continue;
      this.#count++;
      if (Number.isNaN(quantity[','])) this.#proofs['.'] ??= at;
      if (Number.isNaN(quantity['.'])) this.#proofs[','] ??= at;
    }
  }

  /** The marks that its cells prove to be decimal ones. */
  get marks(): DecimalMark[] {
    return Object.keys(this.#proofs) as DecimalMark[];
  }

  /** NaN for a cell that is no number. `fileMarks` are the `marks` of all the file's columns. */
  read(table: Table, fileMarks: ReadonlySet<DecimalMark>): { values: Float64Array; unit: string } {
    const { cells, lines } = this.source;
    const conflict = (a: number, b: number, cause: string) => {
      const [first, second] = [Math.min(a, b), Math.max(a, b)];
      const other = `${quoted(cells[first] as Cell)} on line ${lines[first]}`;
      return table.refusal(lines[second], `${quoted(cells[second] as Cell)} and ${other} ${cause}`);
    };
    const { '.': point, ',': comma } = this.#proofs;
    if (point !== undefined && comma !== undefined)
      throw conflict(point, comma, 'have different decimal marks. Write all of the column with a point.');
    // Where commas separate the fields, another column's "1,2" may as well be a list.
    const hasOwnCommas = (table.separator ?? ',') !== ',';
    const isAgreed = fileMarks.size === 1 && (hasOwnCommas || fileMarks.has('.'));
    const mark = this.marks[0] ?? (isAgreed ? [...fileMarks][0] : undefined);
    // Those who write decimal commas separate fields by semicolons.
    const mayGroupByPoints = table.separator === ';' || fileMarks.has(',');
    const withoutProof = ({ '.': point, ',': comma }: Quantity, cell: Cell, line: number) => {
      if (point === comma || Number.isNaN(point)) return point;
      if (mayGroupByPoints || `${cell}`.includes(','))
        throw table.refusal(
          line,
          `${quoted(cell)} may be ${point} or ${comma}, and no other number in its column tells which. Write it without a thousands separator, or with one more decimal place.`,
        );
      if (hasOwnCommas) table.remark('was read as having a decimal point', line, cell);
      return point;
    };

    let first: { at: number; unit: string } | undefined;
    const values = Float64Array.from(cells, (cell, at) => {
      const quantity = parseQuantity(cell);
      if (!quantity) return Number.NaN;
      const value = mark ? quantity[mark] : withoutProof(quantity, cell, lines[at] as number);
      // Zero is the same in any unit, and is often written without one.
      if (value === 0 || Number.isNaN(value)) return value;
      first ??= { at, unit: quantity.unit };
      if (quantity.unit === first.unit) return value;
      const [from, to] = [NANOSECONDS.get(quantity.unit), NANOSECONDS.get(first.unit)];
      if (from && to) return Number(((value * from) / to).toPrecision(15));
      throw conflict(first.at, at, 'differ in their units. Write all of the column in one.');
    });
    return { values, unit: first?.unit ?? '' };
  }
}
