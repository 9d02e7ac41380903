import { messageOf } from '../../common/errors.js';
import { printable } from '../../common/text.js';
import { type CellColumn, LIMITS, quoted, type Table } from './table.js';

/** A program may print a few lines of its own before its log begins. */
const HEAD_CHARACTERS = 2 ** 14;
const DEEPEST_FIELD = 8;

export const isJson = (text: string) =>
  /^[ \t]*(?:\[ *)?\{(?: *"[^"]|[ \t]*$)|^\[\s*$/m.test(text.slice(0, HEAD_CHARACTERS));

/** Python writes NaN and Infinity without quotes, which JSON does not allow. */
const parseRow = (row: string): object =>
  JSON.parse(row.replace(/(?<!\\)(": ?)(NaN|-?Infinity)(?=[,}])/g, '$1"$2"'));

/** Finds out before the parser does, which would take many seconds. */
function checkFields(text: string, table: Table): void {
  const endOfName = /(?<!\\)"[ \t]*:/g;
  for (let fields = 1; endOfName.test(text); fields++)
    if (fields > LIMITS.fields) throw table.pastLimit('fields');
}

/** A nested field becomes a column with a dotted name. Lists are passed over. */
export function readJsonLines(text: string, table: Table): void {
  checkFields(text, table);
  const columns = new Map<string, CellColumn>();
  const addFields = (object: object, prefix: string, line: number, depth: number) => {
    for (const [key, value] of Object.entries(object)) {
      const name = prefix + key;
      if (typeof value === 'object') {
        if (value && !Array.isArray(value) && depth < DEEPEST_FIELD)
          addFields(value, `${name}.`, line, depth + 1);
        continue;
      }
      const column = columns.get(name) ?? table.addColumn(name, line);
      if (column.lines.at(-1) === line)
        throw table.refusal(line, `two fields are both ${quoted(name)}. Rename one.`);
      columns.set(name, column);
      table.addCell(column, line, Number.isFinite(value) ? value : `${value}`.trim());
    }
  };

  const end = text.trimEnd().length;
  for (let start = 0, line = 1; start < end; line++) {
    const lineBreak = text.indexOf('\n', start);
    const row = text.slice(start, lineBreak < 0 ? end : lineBreak).trim();
    start = lineBreak < 0 ? end : lineBreak + 1;
    if (row === '' || /^(?:#|\/\/|```)/.test(row)) continue;
    if (table.lines.length === 0 && /^(?:\{$|\[ *(?:\{|$))/.test(row))
      throw table.refusal(
        line,
        `this is JSON, but not one object to a line. Convert it with jq -c '${row === '{' ? '.' : '.[]'}'.`,
      );
    if (!row.startsWith('{')) {
      table.remark('is not a JSON object, and was left out', line, row);
      continue;
    }
    let object: object;
    try {
      object = parseRow(row.endsWith(',') ? row.slice(0, -1) : row);
    } catch (error) {
      if (start < end || table.lines.length === 0)
        throw table.refusal(
          line,
          `${quoted(row)} is not valid JSON (${printable(messageOf(error))}). Mend the line, or remove it.`,
        );
      table.remark('is cut short or not valid JSON, and was left out', line, row);
      continue;
    }
    table.lines.push(line);
    addFields(object, '', line, 1);
  }
}
