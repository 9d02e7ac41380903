import type { BenchCommand, BenchOptions, ParameterValues } from '../../bench/options.js';
import { combinationsOf } from '../../bench/parameters.js';
import { invalidArgument } from '../../common/errors.js';
import { definedOnly, pick } from '../../common/objects.js';
import type { TimeUnit } from '../../metrics/bench-format.js';
import type { WorkloadFlags } from '../workload-flags.js';
import { toRunOptions } from '../workload-flags.js';
import { VALUE_SEPARATOR } from './fold-arguments.js';

export interface BenchFlags extends WorkloadFlags {
  suite?: string;
  warmup?: string;
  minRuns?: string;
  maxRuns?: string;
  runs?: string;
  minBenchmarkingTime?: string;
  precision?: string;
  timeBudget?: string;
  order?: 'interleaved' | 'sequential';
  seed?: string;
  setup?: string;
  prepare?: string[];
  conclude?: string[];
  cleanup?: string;
  parameterScan?: string[];
  parameterStepSize?: string;
  parameterList?: string[];
  commandName?: string[];
  reference?: string;
  referenceName?: string;
  shell?: string;
  N?: boolean;
  ignoreFailure?: boolean;
  ignoreExitCodes?: string;
  input?: string;
  output?: string[];
  showOutput?: boolean;
  saveBaseline?: string;
  baseline?: string;
  gate?: string[];
  style: 'auto' | 'basic' | 'full' | 'nocolor' | 'color' | 'none';
  sort: 'auto' | 'command' | 'mean-time';
  timeUnit?: TimeUnit;
  allMetrics?: boolean;
  exportJson?: string;
  json?: string;
  exportCsv?: string;
  exportMarkdown?: string;
  exportAsciidoc?: string;
  exportOrgmode?: string;
  html?: string;
}

/** The flags that are options as they stand. */
const PASSED_ON = [
  'warmup',
  'minRuns',
  'maxRuns',
  'runs',
  'precision',
  'timeBudget',
  'order',
  'seed',
  'setup',
  'cleanup',
  'baseline',
] as const;

/** Commas separate values. `\,` is a comma, and `\\` a backslash. */
function splitList(list: string): string[] {
  const values = [...`${list},`.matchAll(/((?:\\[\\,](?!$)|[^,])*),/gs)];
  return values.map(([, value = '']) => value.replace(/\\([\\,])/g, '$1'));
}

function parametersOf({ parameterScan = [], parameterList = [], parameterStepSize: step }: BenchFlags) {
  if (step !== undefined && parameterScan.length === 0)
    throw invalidArgument('--parameter-step-size goes with --parameter-scan.');
  const parameters = new Map<string, ParameterValues>();
  for (const given of [...parameterScan, ...parameterList]) {
    const [name = '', first, to] = given.split(VALUE_SEPARATOR);
    if (first === undefined)
      throw invalidArgument(`parameter ${name}: write -P NAME MIN MAX or -L NAME A,B as separate words.`);
    if (parameters.has(name)) throw invalidArgument(`parameter ${name} is given twice.`);
    parameters.set(name, to === undefined ? splitList(first) : { from: first, to, step });
  }
  return Object.fromEntries(parameters);
}

/** A flag that is given once for all commands, or once for each. */
function spread(
  commands: BenchCommand[],
  key: 'prepare' | 'conclude' | 'output',
  values: string[] = [],
): void {
  if (values.length <= 1) return;
  if (values.length !== commands.length)
    throw invalidArgument(
      `--${key} is given ${values.length} times. Give it once, or once for each of the ${commands.length} commands.`,
    );
  for (const [index, command] of commands.entries()) command[key] = values[index];
}

function expand(lines: readonly string[], flags: BenchFlags): BenchCommand[] {
  const { commandName: names = [] } = flags;
  const combinations = combinationsOf(parametersOf(flags));
  const total = combinations.length * lines.length;
  const hasParameters = flags.parameterScan ?? flags.parameterList;
  if (hasParameters ? ![0, 1, lines.length, total].includes(names.length) : names.length > total)
    throw invalidArgument(`--command-name is given ${names.length} times for ${total} commands.`);
  return combinations
    .flatMap((parameters) => lines.map((command) => ({ command, parameters })))
    .map((command, index) => ({ ...command, name: names[hasParameters ? index % names.length : index] }));
}

function gateOf(rules: readonly string[]): Record<string, string> {
  const entries = rules.map((rule) => {
    const [, metric, threshold] = /^(.+)[=:]([^=:]+)$/.exec(rule) ?? [];
    if (metric && threshold) return [metric, threshold];
    throw invalidArgument(`--gate: "${rule}" is not a metric and a threshold, as in wall=5%.`);
  });
  return Object.fromEntries(entries);
}

function ignoreFailureOf({ ignoreFailure, ignoreExitCodes }: BenchFlags): BenchOptions['ignoreFailure'] {
  if (ignoreExitCodes === undefined) return ignoreFailure;
  return ignoreExitCodes === 'all-non-zero' || ignoreExitCodes.split(',');
}

function optionsOf(flags: BenchFlags): BenchOptions {
  const single = (values: string[] | undefined) => (values?.length === 1 ? values[0] : undefined);
  return definedOnly({
    ...toRunOptions(flags),
    ...pick(flags, PASSED_ON),
    input: flags.input,
    // hyperfine takes bare seconds.
    minTime: flags.minBenchmarkingTime?.replace(/^[\d.]+$/, '$&s'),
    prepare: single(flags.prepare),
    conclude: single(flags.conclude),
    output: flags.showOutput ? 'inherit' : single(flags.output),
    shell: flags.N ? 'none' : flags.shell,
    ignoreFailure: ignoreFailureOf(flags),
    gate: flags.gate && gateOf(flags.gate),
  });
}

/** A flag on how long to run replaces the suite's choices that it could not go with. */
function withoutOverridden(suite: BenchOptions, given: BenchOptions): BenchOptions {
  const { runs, minRuns, maxRuns, precision, timeBudget, ...rest } = suite;
  if (given.runs !== undefined) return rest;
  const isOpenEnded = (given.minRuns ?? given.maxRuns ?? given.precision ?? given.timeBudget) !== undefined;
  return isOpenEnded ? { ...suite, runs: undefined } : suite;
}

export async function toBenchmark(
  lines: readonly string[],
  flags: BenchFlags,
): Promise<{ commands: BenchCommand[]; options: BenchOptions }> {
  if (flags.referenceName !== undefined && flags.reference === undefined)
    throw invalidArgument('--reference-name goes with --reference.');
  if ((flags.suite === undefined) === (lines.length === 0))
    throw invalidArgument("give commands, as in isometer bench 'sleep 0.1', or else --suite FILE.");
  const suite =
    flags.suite === undefined ? undefined : (await import('../../bench/suite.js')).loadSuite(flags.suite);
  if (suite && flags.commandName)
    throw invalidArgument('--command-name does not go with --suite: use "name" in the file.');

  const commands = suite?.commands ?? expand(lines, flags);
  const reference =
    flags.reference === undefined ? undefined : { command: flags.reference, name: flags.referenceName };
  for (const key of ['prepare', 'conclude', 'output'] as const)
    spread(reference ? [reference, ...commands] : commands, key, flags[key]);
  const given = { ...optionsOf(flags), ...(reference && { reference }) };
  if (!suite) return { commands, options: given };
  const options = {
    ...withoutOverridden(suite.options, given),
    ...given,
    limits: { ...suite.options.limits, ...definedOnly(given.limits ?? {}) },
    parameters: { ...suite.options.parameters, ...parametersOf(flags) },
  };
  return { commands, options };
}
