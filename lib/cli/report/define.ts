import type { Command } from 'commander';
import { collect } from '../workload-flags.js';
import type { ReportFlags } from './action.js';

const EXAMPLES = `
Examples:
  isometer report server.arrows
  isometer report server.arrows --html server.html --trace perfetto.json
  isometer report flight.arrows --target nginx --from 12m --to 12m30s --csv -
  isometer report flight.arrows --from -2m --to -90s
  isometer report flight.arrows --from 14:03 --to 14:03:20.5 --processes -
  isometer report server.arrows --spikes
  isometer report server.arrows --from 12s --to 13s --folded stall.folded
  isometer report after.arrows --diff before.arrows
  isometer report server.arrows --html server.html --overlay latencies.csv`;

export function defineReport(program: Command): void {
  program
    .command('report')
    .description('summarise a recording, or turn it into a page, a trace or a table')
    .argument('<file>', 'from isometer record, or isometer run --record')
    .option(
      '--top <count>',
      'how many of the busiest targets, children of each kind, processes and functions to print',
      '10',
    )
    .option('--spikes', 'in place of the summary, list each burst and the function that explains it')
    .option('--diff <old>', "in place of the summary, compare its profile with an older recording's")
    .option('-q, --quiet', 'print no summary')
    .optionsGroup('Outputs (- is standard output):')
    .option('--html <file>', 'one offline page of linked, zoomable timelines')
    .option(
      '--overlay <file>',
      'draw your own times and values or labels on the page, from CSV or JSON lines (repeatable)',
      collect,
    )
    .option('--trace <file>', 'trace-event JSON, for Perfetto')
    .option('--csv <file>', 'every reading')
    .option('--jsonl <file>', 'every reading, as JSON lines')
    .option('--json <file>', 'the summary')
    .option('--processes <file>', 'each process and what it used, as a JSON array')
    .option('--folded <file>', "the profile's stacks, one a line, for flamegraph.pl and speedscope")
    .option('--pprof <file>', 'the profile, for go tool pprof and speedscope')
    .optionsGroup('Choosing:')
    .option(
      '--from <time>',
      'leave out what came before it: 90s into the recording, -2m from its end, or 14:03 by the clock',
    )
    .option('--to <time>', 'leave out what came after it')
    .option(
      '--target <text>',
      'only targets, processes and threads with this in their name, or with this id (repeatable)',
      collect,
    )
    .option('--no-arguments', "leave out the processes' command lines, which can hold secrets")
    .addHelpText('after', EXAMPLES)
    .action(async (file: string, flags: ReportFlags) => {
      const { reportCommand } = await import('./action.js');
      await reportCommand(file, flags);
    });
}
