import type { RunResult } from '../../containers/run-result.js';
import { openOutput } from '../output.js';

/** `--json` for a result with a process table, which can be longer than a string. Each row takes one line. */
export function writeWithTable(path: string, { processTable = [], ...rest }: RunResult): void {
  // Another user's are there under --user, or if the command runs sudo. A row with no user may be anyone's.
  const isPrivate = processTable.some(({ argv, uid }) => argv && uid !== process.geteuid?.());
  const output = openOutput('--json', path, { isPrivate });
  output.write(`${JSON.stringify(rest, null, 2).slice(0, -'\n}'.length)},\n  "processTable": [`);
  for (const [at, row] of processTable.entries())
    output.write(`${at > 0 ? ',' : ''}\n    ${JSON.stringify(row)}`);
  output.write('\n  ]\n}\n');
  output.close();
}
