import type { ProcessRow } from '../../metrics/process-table.js';

const baseNameOf = (path: string) => path.slice(path.lastIndexOf('/') + 1);

/** A process that is named otherwise than its first word says, as a script is, has its name in front. */
function join(name: string, words: readonly string[]): string {
  // A program that sets a title pads it with empty words.
  const line = words.join(' ').trimEnd();
  if (line === '') return name;
  return words[0]?.includes(name) ? line : `${name}: ${line}`;
}

/** Its words with spaces between, as ps shows them, or else its name. This is users' text. */
export const commandOf = ({ name, argv = [], argvTruncated }: ProcessRow) =>
  join(name, argv) + (argvTruncated ? '…' : '');

/** The same without the program's directory, which would fill a narrow column. A title keeps its slashes. */
export function briefCommandOf(row: ProcessRow): string {
  const [first = '', ...rest] = row.argv ?? [];
  return commandOf(/^[^\s:]*\/[^\s/]+$/.test(first) ? { ...row, argv: [baseNameOf(first), ...rest] } : row);
}
