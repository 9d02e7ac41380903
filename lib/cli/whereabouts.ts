import type { Command } from 'commander';

/** The flags of every command that talks to an agent. */
export function addWhereabouts(command: Command): Command {
  return command
    .optionsGroup('Finding the agent:')
    .option('--work-dir <path>', "the agent's work directory, if it is not the default")
    .option('--socket <path>', "the agent's socket, if it is not in its work directory")
    .option('--config <path>', "the agent's file of options");
}
