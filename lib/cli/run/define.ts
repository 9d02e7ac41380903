import type { Command } from 'commander';
import { addProfileFlags } from '../profile-flags.js';
import { addWorkloadFlags, type RunFlags } from '../workload-flags.js';

const EXAMPLES = `
Examples:
  isometer run -- make -j8
  isometer run --memory 1G --cpus 2 --timeout 10m -- npm test
  isometer run -e cycles,instructions --json result.json -- ./solver input.txt
  isometer run --processes -- make -j8
  isometer run --html build.html -- make -j8
  isometer run --profile --html server.html -- node server.js

The exit status is the command's, or 128+n if signal n ended it, 124 at a time limit,
125 for a failure of isometer's own, 126 if it cannot be executed, 127 if it is not found.`;

export function defineRun(program: Command): void {
  const command = program
    .command('run')
    .description('run a command, and report what it and everything that it started used')
    .usage('[options] -- COMMAND...')
    .argument('<command...>', 'the program and its arguments')
    .passThroughOptions()
    .option('--processes', 'also list the dearest steps, and give --json a row for each process')
    .option('--no-arguments', "leave out the processes' command lines, which can hold secrets")
    .option('--json <file>', 'also write the result as JSON; - is standard output')
    .option('--record <file>', 'also record it over time, each --interval (10ms), for isometer report')
    .option('--html <file>', 'also draw it over time, as one offline page')
    .option('--force', 'let --record replace a file that exists')
    .option('-q, --quiet', 'print no summary')
    .addHelpText('after', EXAMPLES);
  addWorkloadFlags(addProfileFlags(command)).action(async (words: string[], flags: RunFlags) => {
    const { runCommand } = await import('./action.js');
    await runCommand(words, flags);
  });
}
