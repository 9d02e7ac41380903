import { type Command, Option } from 'commander';
import type { TopFlags } from './action.js';

const EXAMPLES = `
Examples:
  isometer top
  isometer top --cgroup /system.slice --sort memory
  isometer top --pid 1234 --interval 250ms
  isometer top --processes --flat --wide -n 1 | head
  isometer top --pid 1234 --threads
  isometer top --json --filter docker -n 60 > minute.jsonl

Press ? for the keys. When the output is not a terminal, it prints rows after each interval.`;

export function defineTop(program: Command): void {
  program
    .command('top')
    .description('watch cgroups, containers and process trees live')
    .option('--cgroup <path>', 'show only this cgroup and what is beneath it')
    .option('--processes', 'start with processes, not cgroups')
    .addOption(
      new Option('-p, --pid <pid>', 'show only this process and its descendants').conflicts('cgroup'),
    )
    .option('-i, --interval <duration>', 'time between updates, from 100ms', '1s')
    .option(
      '-s, --sort <column>',
      'cpu, memory, gpu, gpu-memory, read, write, processes, threads, name or pid',
      'cpu',
    )
    .option('-r, --reverse', 'reverse the order')
    .option('--flat', 'one sorted list, with each process by itself')
    .option('-f, --filter <text>', 'show only what has this in its name, command line or path, or as its pid')
    .option('--threads', 'show the threads of each process that has several')
    .option('--no-arguments', 'never read command lines, and show only names')
    .option('-n, --iterations <count>', 'stop after this many updates')
    .option('--plain', 'print rows, even on a terminal')
    .addOption(new Option('--wide', 'add users and command lines to the printed rows').conflicts('json'))
    .addOption(new Option('--json', 'print a line of JSON for each row').conflicts('plain'))
    .addHelpText('after', EXAMPLES)
    .action(async (flags: TopFlags) => {
      const { topCommand } = await import('./action.js');
      await topCommand(flags);
    });
}
