import type { Command } from 'commander';

const EXAMPLES = `
Examples:
  isometer agent
  isometer agent --ip 0.0.0.0 --perf-events cycles,instructions
  isometer agent --config /etc/isometer/agent.yaml
  curl 127.0.0.1:5051/monitor/statistics

--work-dir is also --work_dir, the variable ISOMETER_WORK_DIR and the file's key work_dir, and so for every option.
A flag beats a variable, which beats the file. SIGTERM leaves the containers running for the next start.`;

/** Its options come from the agent's own code, which is loaded only if it is named on the command line. */
export async function defineAgent(program: Command): Promise<void> {
  const command = program
    .command('agent')
    .description('serve containers and their metrics over HTTP, as a daemon')
    .addHelpText('after', EXAMPLES);
  const [first, second] = process.argv.slice(2);
  if ((first === 'help' || first === '--' ? second : first) !== 'agent') return;
  const { completeAgentCommand } = await import('./action.js');
  completeAgentCommand(command);
}
