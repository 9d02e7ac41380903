import { hasOthersArguments } from '../../common/private-file.js';
import type { RunResult } from '../../containers/run-result.js';
import { openOutput } from '../output.js';

/** `--json` for a result with a process table, which can be longer than a string. Each row takes one line. */
export function writeWithTable(path: string, { processTable = [], ...rest }: RunResult): void {
  const isPrivate = hasOthersArguments(processTable);
  const output = openOutput('--json', path, { isPrivate });
  output.write(`${JSON.stringify(rest, null, 2).slice(0, -'\n}'.length)},\n  "processTable": [`);
  for (const [at, row] of processTable.entries())
    output.write(`${at > 0 ? ',' : ''}\n    ${JSON.stringify(row)}`);
  output.write('\n  ]\n}\n');
  output.close();
}
