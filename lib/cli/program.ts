import { Command, CommanderError } from 'commander';
import { codeOf, messageOf } from '../common/errors.js';
import { packageVersion } from '../common/package-version.js';
import { escapeForTerminal } from '../common/text.js';
import { parseCommandLine } from './arguments.js';
import { EXIT_OUR_FAILURE } from './exit-status.js';
import { readEntryNote } from './inheritance.js';
import { reapOrphansIfInit } from './orphans.js';
import { writeAll, writeError } from './output.js';
import { keepIgnoring } from './signals.js';
import { leaveTerminalAlone } from './terminal-reset.js';

/** Carries out the command line with these commands, and sets the exit status if that fails. */
export function runProgram(...commands: ((program: Command) => unknown)[]): void {
  readEntryNote();
  leaveTerminalAlone();
  keepIgnoring();
  const program = new Command('isometer')
    .description('Run Linux workloads in containers, hold them to limits, and measure what they use.')
    .version(packageVersion())
    .enablePositionalOptions()
    .configureOutput({
      writeOut: (text) => writeAll(1, text),
      writeErr: (text) => writeError(escapeForTerminal(text)),
    })
    .showHelpAfterError('(see --help)')
    .exitOverride();
  for (const define of commands) define(program);
  reapOrphansIfInit();

  parseCommandLine(program).catch((error) => {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT_OUR_FAILURE;
    } else {
      writeError(`isometer: ${escapeForTerminal(messageOf(error))}\n`);
      const shellStatuses: Record<string, number> = { COMMAND_NOT_EXECUTABLE: 126, COMMAND_NOT_FOUND: 127 };
      process.exitCode = shellStatuses[codeOf(error) ?? ''] ?? EXIT_OUR_FAILURE;
    }
  });
}
