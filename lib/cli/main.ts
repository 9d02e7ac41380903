import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { codeOf, messageOf } from '../common/errors.js';
import { packageRoot } from '../common/package-root.js';
import { printable } from '../common/text.js';
import { defineAgent } from './agent/define.js';
import { defineBench } from './bench/define.js';
import { defineDoctor } from './doctor/define.js';
import { EXIT_OUR_FAILURE } from './exit-status.js';
import { writeError } from './output.js';
import { defineRecord } from './record/define.js';
import { defineReport } from './report/define.js';
import { defineRun } from './run/define.js';
import { defineTop } from './top/define.js';

// Each command's definition is light, and imports what does the work only when it is chosen.
const COMMANDS = [defineRun, defineBench, defineTop, defineDoctor, defineRecord, defineReport, defineAgent];

const program = new Command('isometer')
  .description('Run Linux workloads in containers, hold them to limits, and measure what they use.')
  .version(JSON.parse(readFileSync(`${packageRoot()}/package.json`, 'utf8')).version)
  .enablePositionalOptions()
  .showHelpAfterError('(see --help)')
  .exitOverride();
const defined = Promise.all(COMMANDS.map((define) => define(program)));

defined
  .then(() => program.parseAsync())
  .catch((error) => {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT_OUR_FAILURE;
    } else {
      writeError(`isometer: ${messageOf(error).split('\n').map(printable).join('\n')}\n`);
      const shellStatuses: Record<string, number> = { COMMAND_NOT_EXECUTABLE: 126, COMMAND_NOT_FOUND: 127 };
      process.exitCode = shellStatuses[codeOf(error) ?? ''] ?? EXIT_OUR_FAILURE;
    }
  });
