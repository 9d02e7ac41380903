import type { Command } from 'commander';
import { addWhereabouts } from '../whereabouts.js';
import { collect } from '../workload-flags.js';
import type { SubmitFlags } from './task.js';

const EXAMPLES = `
Examples:
  isometer submit -- make -j8
  isometer submit --role train --cpus 4 --memory 16G --gpus 1 -- python train.py
  isometer submit --volume cache -- sh -c 'CCACHE_DIR=$MESOS_SANDBOX/cache make'
  isometer submit --volume images:data:ro --in-sandbox -- ls data

The command runs in the current directory, with your environment, and has no input. Ctrl-C kills it.
The exit status is as for isometer run.`;

export function defineSubmit(program: Command): void {
  const command = program
    .command('submit')
    .description("wait for a share of the agent's machine, and run a command on it")
    .usage('[options] -- COMMAND...')
    .argument('<command...>', 'the program and its arguments')
    .passThroughOptions()
    .option('--json <file>', 'also write the result as JSON; - is standard output')
    .option('-q, --quiet', 'print no summary, and nothing while it waits')
    .option(
      '-e, --events <list>',
      'perf events, as perf stat takes them; "none" for none (repeatable)',
      collect,
    )
    .option('--in-sandbox', 'start in its sandbox, where its volumes are')
    .option(
      '--user <user[:group]>',
      "run as this user (default: the agent's, which must be root for another)",
    )
    .option('--timeout <time>', 'wall time once it has started, as in 90s')
    .option('--kill-grace <time>', 'from SIGTERM to SIGKILL (default: 3s)')
    .optionsGroup('What it waits for:')
    .option('--cpus <cores>', 'CPUs, which are also its limit (default: 1, with no limit)')
    .option('--memory <size>', 'memory, which is also its limit, as in 512M (default: none, with no limit)')
    .option('--disk <size>', 'disk to set aside; it is not enforced')
    .option('--gpus <count>', 'whole NVIDIA GPUs of its own')
    .option('--volume <id[:path][:ro]>', 'a volume, at $MESOS_SANDBOX/path (repeatable)', collect)
    .option('--role <role>', "whose share and reservations it uses (default: its volumes' role, or *)")
    .addHelpText('after', EXAMPLES);
  addWhereabouts(command).action(async (words: string[], flags: SubmitFlags) => {
    const { submitCommand } = await import('./action.js');
    await submitCommand(words, flags);
  });
}
