// Writes docs/api-report.txt: all that users can rely on. With --check it compares instead. It reads a finished build.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { describeCommands } from './api/commands.js';
import { describeTypes } from './api/types.js';

const REPORT = 'docs/api-report.txt';
const HEADING = `// The public API and the CLI, as \`npm run api\` found them. CI fails if they differ from this.
// After a release, a change may add to it, but not remove or narrow anything.`;

process.chdir(resolve(import.meta.dirname, '..'));
const scratch = resolve('build-api');
mkdirSync(scratch, { recursive: true });
try {
  const report = `${[HEADING, await describeCommands(scratch), describeTypes(scratch)].join('\n\n')}\n`;
  if (!process.argv.includes('--check')) writeFileSync(REPORT, report);
  else if (readFileSync(REPORT, 'utf8') !== report) {
    spawnSync('diff', ['-u', REPORT, '-'], { input: report, stdio: ['pipe', 'inherit', 'inherit'] });
    console.error(
      `The API or the CLI has changed. If that is meant, run \`npm run api\` and commit ${REPORT}.`,
    );
    process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true });
}
