/** Absent, null and NaN all give an empty cell. */
export type CsvValue = string | number | null | undefined;

/** What a spreadsheet would evaluate, even in quotes. */
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;

/** A cell as in RFC 4180. Text that looks like a formula gets a leading apostrophe, and so stays text. */
export function csvCell(value: CsvValue): string {
  if (typeof value !== 'string') return Number.isFinite(value) ? String(value) : '';
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const csvLine = (values: readonly CsvValue[]): string => `${values.map(csvCell).join(',')}\n`;
