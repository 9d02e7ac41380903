// Makes series of a table's numbers, and labels of its text.
import { stripVTControlCharacters } from 'node:util';
import { type DecimalMark, NumberColumn } from './numbers.js';
import {
  type Cell,
  type CellColumn,
  LIMITS,
  quoted,
  shortened,
  type Table,
  withUnit,
  wordsOf,
} from './table.js';

const LONGEST_LABEL = 300;
/** These name something, even where they are digits: version 1.10 is not 1.1. */
const IDENTIFIER = /^(?:id|pid|tid|port|version|release|build|commit|sha|revision|rev)$/;
const MESSAGE = /^(?:msg|message|event|label|text)$/;
/** k6 and others write one value a row, beside the name of what it measures. */
const VALUE = /(?:^|\.)(?:metric_|_)?value$/i;
const METRIC = /^(?:metric|metric_name|_field|series)$/i;

const endsIn = (word: RegExp, { name }: CellColumn) => word.test(wordsOf(name).at(-1) ?? '');

function onlyRows({ name, lines, cells }: CellColumn, isKept: (line: number) => boolean): CellColumn {
  return {
    name,
    lines: lines.filter(isKept),
    cells: cells.filter((_, at) => isKept(lines[at] as number)),
  };
}

/** Gives each metric a column of its own, so that they are not drawn as one. */
function splitByMetric(columns: CellColumn[], table: Table): CellColumn[] {
  const value = columns.find(({ name }) => VALUE.test(name));
  const metric = columns.find(({ name }) => METRIC.test(name));
  if (!value || !metric) return columns;
  const nameByLine = new Map(metric.lines.map((line, at) => [line, `${metric.cells[at]}`]));
  const split = new Map<string, CellColumn>();
  for (const [at, line] of value.lines.entries()) {
    const name = nameByLine.get(line) ?? value.name;
    const column = split.get(name) ?? { name, lines: [], cells: [] };
    if (split.set(name, column).size > LIMITS.columns) throw table.pastLimit('columns', line);
    column.lines.push(line);
    column.cells.push(value.cells[at] as Cell);
  }
  return [...split.values(), ...columns.filter((column) => column !== value && column !== metric)];
}

/** `rows` are the lines that have a time, and `secondsOf` gives NaN for any other. */
export function eventsOf(
  table: Table,
  all: CellColumn[],
  rows: number[],
  secondsOf: (line: number) => number,
) {
  const hasTime = (line: number) => !Number.isNaN(secondsOf(line));
  const timed = rows.length === table.lines.length ? all : all.map((column) => onlyRows(column, hasTime));
  const columns = splitByMetric(timed, table).filter(({ cells }) => cells.length > 0);
  const numbers = columns.flatMap((column) => (!endsIn(IDENTIFIER, column) && NumberColumn.of(column)) || []);
  const texts = columns.filter((column) => !numbers.some(({ source }) => source === column));

  const labels = new Map<number, string>();
  const addLabel = (line: number, text: string) => {
    const before = labels.get(line);
    labels.set(line, shortened(before ? `${before} · ${text}` : text, LONGEST_LABEL));
  };
  const isConstant = ({ cells }: CellColumn) =>
    rows.length > 1 && cells.length === rows.length && cells.every((cell) => cell === cells[0]);
  // A host's name on every line of a log says nothing about any of them.
  const constants = columns.every(isConstant) ? [] : texts.filter(isConstant);
  const isMessage = (column: CellColumn) => Number(endsIn(MESSAGE, column));
  for (const column of texts.toSorted((a, b) => isMessage(b) - isMessage(a))) {
    if (constants.includes(column)) continue;
    const isIdentifier = endsIn(IDENTIFIER, column);
    for (const [at, cell] of column.cells.entries()) {
      const text = stripVTControlCharacters(`${cell}`);
      const needsName = isIdentifier || /^(?:true|false)$/i.test(text);
      addLabel(column.lines[at] as number, needsName ? `${column.name}: ${text}` : text);
    }
  }
  // A file may be a list of times alone.
  if (columns.length === 0) for (const line of rows) addLabel(line, 'event');

  const marks = new Set<DecimalMark>(numbers.flatMap(({ marks }) => marks));
  const series = numbers.map((column) => {
    const { name, lines, cells } = column.source;
    const { values, unit } = column.read(table, marks);
    const one = { name: withUnit(name, unit), seconds: [] as number[], values: [] as number[] };
    for (const [at, value] of values.entries()) {
      const [line, cell] = [lines[at] as number, cells[at] as Cell];
      if (Number.isFinite(value)) {
        one.seconds.push(secondsOf(line));
        one.values.push(value);
      } else {
        table.remark(`is not a number like the rest of ${quoted(name)}, so it is a label`, line, cell);
        addLabel(line, `${name}: ${cell}`);
      }
    }
    return one;
  });
  const same = constants.map(({ name, cells }) => `${name} is ${quoted(cells[0] as Cell)}`);
  return {
    series,
    labels: Array.from(labels, ([line, text]) => ({ seconds: secondsOf(line), text })),
    notes: same.length > 0 ? [`In every row, ${same.join(', ')}.`] : [],
  };
}
