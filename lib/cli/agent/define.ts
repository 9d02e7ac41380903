import type { Command } from 'commander';

const EXAMPLES = `
Examples:
  isometer agent
  isometer agent --ip 0.0.0.0 --perf-events cycles,instructions
  isometer agent --config /etc/isometer/agent.yaml
  curl 127.0.0.1:5051/monitor/statistics

--work-dir is also --work_dir, the variable ISOMETER_WORK_DIR and the file's key work_dir, and so for every option.
A flag beats a variable, which beats the file. SIGTERM leaves the containers running for the next start.`;

/** Only as much as the list of commands needs. main.ts here, which is a script of its own, has the rest. */
export function defineAgent(program: Command): Command {
  return program
    .command('agent')
    .description('serve containers and their metrics over HTTP, as a daemon')
    .addHelpText('after', EXAMPLES);
}
