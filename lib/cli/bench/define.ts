import { type Command, Option } from 'commander';
import { addWorkloadFlags, collect } from '../workload-flags.js';
import { foldArguments } from './fold-arguments.js';
import type { BenchFlags } from './to-benchmark.js';

const STYLES: BenchFlags['style'][] = ['auto', 'basic', 'full', 'nocolor', 'color', 'none'];
const SORTS: BenchFlags['sort'][] = ['auto', 'command', 'mean-time'];

const EXAMPLES = `
Examples:
  isometer bench -w 3 'grep -r TODO src' 'rg TODO src'
  isometer bench -N --precision 1% --cpuset 2 ./old ./new
  isometer bench -P jobs 1 8 --prepare 'make clean' 'make -j {jobs}'
  isometer bench --suite bench.yaml --baseline main.json --gate wall=5% --gate rss=10%

Short flags are hyperfine's: -m is not --memory, and -u is not --user.

The exit status is 0, or 1 if a command or a hook failed, 2 if the gate failed,
128+n if signal n interrupted it, 125 for bad usage or a failure of isometer's own,
126 or 127 if, with no shell, a program cannot be executed or is not found.`;

const choice = (flags: string, description: string, choices: readonly string[]) =>
  new Option(flags, description).choices(choices);

export function defineBench(program: Command): void {
  const command = program
    .command('bench')
    .description('run commands many times, each time in a fresh container, and compare them')
    .argument('[command...]', 'command lines, each in quotes')
    .option('-f, --suite <file>', 'take commands and options from YAML or JSON; flags override it')
    .optionsGroup('Runs:')
    .option('-w, --warmup <count>', 'untimed runs of each command first')
    .option('-m, --min-runs <count>', 'at least this many of each (default: 10)')
    .option('-M, --max-runs <count>', 'at most this many of each')
    .option('-r, --runs <count>', 'exactly this many of each')
    .option('--min-benchmarking-time <time>', 'for each command (default: 3s)')
    .option('--precision <percent>', 'run until wall time, or its ratio, is known this well, as in 1%')
    .option('--time-budget <time>', 'run for this long in all (default with --precision: 60s)')
    .addOption(
      choice('--order <order>', 'whether commands take turns, as by default', ['interleaved', 'sequential']),
    )
    .option('--seed <number>', 'for the order of runs (default: random)')
    .optionsGroup('Hooks, which are not timed or limited:')
    .option('-s, --setup <command>', 'before the first run')
    .option('-p, --prepare <command>', 'before each run (once, or once for each command)', collect)
    .option('-C, --conclude <command>', 'after each run (once, or once for each command)', collect)
    .option('-c, --cleanup <command>', 'after the last run')
    .optionsGroup('Commands:')
    .option('-P, --parameter-scan <name min max>', 'replace {name} with each number in a range', collect)
    .option('-D, --parameter-step-size <step>', 'for --parameter-scan (default: 1)')
    .option('-L, --parameter-list <name a,b>', 'replace {name} with each value (repeatable)', collect)
    .option('-n, --command-name <name>', 'what to call each command (repeatable)', collect)
    .option('--reference <command>', 'compare with this command (default: the fastest)')
    .option('--reference-name <name>', 'what to call it')
    .option('-S, --shell <shell>', 'as in "bash --norc", or "none" (default: sh)')
    .addOption(new Option('-N', 'no shell').conflicts('shell'))
    .option('-i, --ignore-failure', 'carry on after failed runs; --ignore-failure=1,2 for some exit codes')
    .addOption(new Option('--ignore-exit-codes <list>').hideHelp())
    .option('--input <file>', 'standard input (default: null)')
    .option('--output <where>', 'standard output: null (default), pipe, inherit or a file', collect)
    .addOption(new Option('--show-output', 'show what commands and hooks print').conflicts('output'))
    .optionsGroup('Gate:')
    .option('--save-baseline <file>', 'save the result, if all went well')
    .option('--baseline <file>', "compare with a saved result, ours or hyperfine's")
    .option(
      '--gate <metric=percent>',
      'fail if it is this much worse (repeatable; default: wall=5%)',
      collect,
    )
    .optionsGroup('Output:')
    .addOption(choice('--style <style>', 'colour and progress bar', STYLES).default('auto'))
    .addOption(choice('--sort <order>', 'of the summary and the tables', SORTS).default('auto'))
    .addOption(
      choice('-u, --time-unit <unit>', 'except in JSON and CSV', ['microsecond', 'millisecond', 'second']),
    )
    .option('--all-metrics', 'show every metric that was recorded')
    .option('--export-json <file>', 'every run and figure; - is standard output')
    .option('--json <file>', 'the same')
    .option('--export-csv <file>', 'a row of times for each command')
    .option('--export-markdown <file>', 'a table of times, with the verdicts')
    .option('--export-asciidoc <file>', 'the same in AsciiDoc')
    .option('--export-orgmode <file>', 'the same for Org mode')
    .option('--html <file>', 'one page with distributions and the order of runs')
    .addHelpText('after', EXAMPLES);
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) => parseOptions(foldArguments(words, command.options));
  addWorkloadFlags(command);
  const interval = command.options.find(({ long }) => long === '--interval');
  if (interval)
    interval.description = "sample all processes' resident memory (default: the largest one's peak)";
  command.action(async (lines: string[], flags: BenchFlags) => {
    const { benchCommand } = await import('./action.js');
    await benchCommand(lines, flags);
  });
}
