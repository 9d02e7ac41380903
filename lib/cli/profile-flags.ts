import type { Command } from 'commander';

/** lib/sampling/stacks/options.ts reads them. */
export function addProfileFlags(command: Command): Command {
  const implyProfile = (name: string) =>
    command.options.find(({ long }) => long === name)?.implies({ profile: true });
  command
    .option('--profile', 'also sample stacks, to see which functions used the CPU, and when')
    .option('--profile-rate <hz>', 'samples a second on each busy CPU (default: 199)')
    .option('--profile-event <event>', 'sample this perf event in place of CPU time, as in page-faults')
    .option('--profile-buffer <size>', "each CPU's ring, for when samples are lost");
  for (const name of ['--profile-rate', '--profile-event', '--profile-buffer']) implyProfile(name);
  return command;
}
