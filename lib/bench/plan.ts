import { split } from 'shlex';
import { invalidArgument, messageOf } from '../common/errors.js';
import { definedOnly } from '../common/objects.js';
import { checkOptionNames } from '../common/options.js';
import { quoteCommand } from '../common/text.js';
import type { RunOptions } from '../containers/run.js';
import { checkEnvironment, parseWorkload, WORKLOAD_OPTIONS } from '../containers/workload-spec.js';
import type { InheritedState } from '../launcher/inherited.js';
import type { BenchCommand, BenchOptions, CommandInput } from './options.js';
import { type Combination, combinationsOf, substitute } from './parameters.js';

const HOOKS = ['setup', 'prepare', 'conclude', 'cleanup'] as const;
export const COMMAND_OPTIONS = [...WORKLOAD_OPTIONS, ...HOOKS, 'parameters', 'input', 'output'];
export const SITE_OPTIONS = ['cgroup', 'cgroupRoot', 'gpu'];
const PASSED_TO_RUN = [...WORKLOAD_OPTIONS, ...SITE_OPTIONS];

export type HookName = (typeof HOOKS)[number];

/** One command, with its parameters filled in. */
export interface Job {
  readonly name: string;
  readonly label: string;
  readonly parameters: Combination;
  readonly argv: string[];
  /** The shell with nothing to do, if the command runs in one. */
  readonly idleShell?: string[];
  readonly hooks: Partial<Record<HookName, { line: string; argv: string[] }>>;
  readonly input: string;
  readonly output: string;
  /** What it changes in our environment. */
  readonly env: NodeJS.Dict<string>;
  readonly addedEnv: Readonly<Record<string, string>>;
  /** What the CLI's caller would have passed on to it. */
  readonly inherited: InheritedState;
  readonly runOptions: RunOptions;
  readonly isReference: boolean;
}

function checkText(text: unknown, what: string): string {
  if (typeof text === 'string' && !text.includes('\0')) return text;
  throw invalidArgument(`${what} must be text, with no NUL character.`);
}

function splitWords(line: string, what: string): string[] {
  try {
    const words = split(line);
    if (words.length > 0) return words;
    throw new Error('it is empty');
  } catch (error) {
    throw invalidArgument(`cannot split ${what} "${line}" into words: ${messageOf(error)}.`);
  }
}

function parseShell(shell = 'default'): string[] | undefined {
  if (shell === 'none') return undefined;
  return [...(shell === 'default' ? ['sh'] : splitWords(checkText(shell, 'shell'), 'the shell')), '-c'];
}

function toCommand(input: CommandInput): BenchCommand {
  if (typeof input === 'string' || Array.isArray(input)) return { command: input };
  checkOptionNames(input, [...COMMAND_OPTIONS, 'command', 'name'], 'the options of a command');
  return input as BenchCommand;
}

/** Inheriting is cheaper than a copy and keeps every byte, but it cannot take a variable away. */
function copyIfNeeded(changes: Job['env'], { user }: RunOptions): RunOptions['env'] {
  if (!Object.values(changes).includes(undefined)) return undefined;
  const leftToUser = user === undefined ? {} : { HOME: undefined, USER: undefined, LOGNAME: undefined };
  return { ...process.env, ...leftToUser, ...changes };
}

function toJob(
  own: BenchCommand,
  options: BenchOptions,
  parameters: Combination,
  inherited: InheritedState,
  isReference = false,
): Job {
  const merged = { ...options, ...definedOnly(own) };
  const fill = (text: unknown, what: string) => substitute(checkText(text, what), parameters);
  const fillValues = (values: object | undefined) =>
    Object.fromEntries(
      Object.entries(values ?? {}).map(([key, value]) => [
        key,
        typeof value === 'string' ? fill(value, key) : value,
      ]),
    );
  const shell = parseShell(options.shell);
  const toArgv = (line: string) => (shell ? [...shell, line] : splitWords(line, 'the command'));

  const words = Array.isArray(own.command) ? own.command.map((word) => fill(word, 'an argument')) : undefined;
  const line = words ? quoteCommand(words) : fill(own.command, 'a command');
  const hooks: Job['hooks'] = {};
  for (const hook of HOOKS) {
    const hookLine = fill(merged[hook] ?? '', hook);
    if (hookLine.trim()) hooks[hook] = { line: hookLine, argv: toArgv(hookLine) };
  }
  const env = { ...fillValues(options.env), ...fillValues(own.env) };
  const runOptions: RunOptions = {
    ...Object.fromEntries(Object.entries(merged).filter(([key]) => PASSED_TO_RUN.includes(key))),
    ...(typeof merged.cwd === 'string' && { cwd: fill(merged.cwd, 'cwd') }),
    env: copyIfNeeded(env, merged),
    limits: { ...fillValues(options.limits), ...fillValues(definedOnly(own.limits ?? {})) },
  };
  const argv = words ?? toArgv(line);
  parseWorkload(argv, runOptions);

  const name = own.name === undefined ? line : fill(own.name, 'a name');
  const template = `${own.name ?? own.command}`;
  const unnamed = Object.entries(parameters).filter(([parameter]) => !template.includes(`{${parameter}}`));
  return {
    name,
    label: unnamed.length > 0 ? `${name} (${unnamed.map((pair) => pair.join(' = ')).join(', ')})` : name,
    parameters,
    argv,
    idleShell: shell && !words ? [...shell, ''] : undefined,
    hooks,
    input: fill(merged.input ?? 'null', 'input'),
    output: fill(merged.output ?? 'null', 'output'),
    env,
    addedEnv: checkEnvironment(env),
    inherited,
    runOptions,
    isReference,
  };
}

function withUniqueLabels(jobs: readonly Job[]): Job[] {
  const taken = new Set<string>();
  return jobs.map((job) => {
    let { label } = job;
    for (let copy = 2; taken.has(label); copy++) label = `${job.label} #${copy}`;
    taken.add(label);
    return { ...job, label };
  });
}

/** Every command for every combination of parameters, checked before anything runs. The reference is first. */
export function planJobs(
  commands: readonly CommandInput[],
  options: BenchOptions,
  inherited: InheritedState = {},
): Job[] {
  if (!Array.isArray(commands) || commands.length === 0)
    throw invalidArgument("give a list of commands to benchmark, as in ['gzip -k file', 'zstd -k file'].");
  const jobs = combinationsOf(options.parameters).flatMap((shared) =>
    commands
      .map(toCommand)
      .flatMap((command) =>
        combinationsOf(command.parameters).map((own) =>
          toJob(command, options, { ...shared, ...own }, inherited),
        ),
      ),
  );
  if (options.reference === undefined) return withUniqueLabels(jobs);
  const reference = toCommand(options.reference);
  const [combination = {}, another] = combinationsOf(reference.parameters);
  if (another)
    throw invalidArgument('the reference is one command, so each of its parameters takes one value.');
  return withUniqueLabels([toJob(reference, options, combination, inherited, true), ...jobs]);
}

/** Commands can take turns only if one set-up serves them all: another might undo it, as `git checkout` would. */
export function groupIntoSeries(jobs: readonly Job[], interleave: boolean): Job[][] {
  if (!interleave) return jobs.map((job) => [job]);
  const series = new Map<string, Job[]>();
  for (const job of jobs) {
    const { setup, cleanup } = job.hooks;
    const key = setup || cleanup ? JSON.stringify([setup, cleanup, job.runOptions.cwd, job.env]) : '';
    series.set(key, [...(series.get(key) ?? []), job]);
  }
  return [...series.values()];
}
