import { fileURLToPath } from 'node:url';
import { IsometerError, invalidArgument } from '../common/errors.js';
import { TOO_LONG_FIX } from '../launcher/failure.js';
import type { InheritedState } from '../launcher/inherited.js';
import type { Command, Word } from '../launcher/protocol.js';
import { type Duration, parseDuration } from '../metrics/units.js';
import { checkEvents } from '../perf/index.js';
import {
  type Allotment,
  combineAllotments,
  type Limits,
  NO_ALLOTMENT,
  parseAllotment,
  type Requests,
} from '../resources/limits.js';
import { resolveRootfs } from './file-system.js';
import type { User } from './user.js';

/** What `run` and `Containerizer.launch` both take. */
export interface WorkloadOptions {
  cwd?: string | URL;
  /** A directory to be its root, in a mount namespace of its own. The command and `cwd` are found in it. */
  rootfs?: string;
  env?: Readonly<Record<string, string | undefined>>;
  /** `name`, `uid`, `name:group` or `uid:gid`. The workload gets that user's groups and none of ours. */
  user?: string | number;
  limits?: Limits;
  /** perf events to count throughout, as `perf stat -e` takes them. */
  events?: string | readonly string[];
  /** How often resident memory is sampled for its peak. */
  interval?: Duration;
}

export const WORKLOAD_OPTIONS = ['cwd', 'rootfs', 'env', 'user', 'limits', 'events', 'interval'];

/** Checked, and ready for the launcher. */
export interface WorkloadSpec {
  readonly command: readonly Word[];
  readonly argv0?: string;
  readonly cwd?: string;
  readonly rootfs?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** Set on top of `env`, or of the environment that is inherited. */
  readonly addedEnv?: Readonly<Record<string, string>>;
  readonly inherited?: InheritedState;
  readonly allotment: Allotment;
  readonly events?: readonly string[];
  readonly sampleIntervalMs?: number;
}

function checkText<Text extends Word>(text: Text, what: string): Text {
  if (typeof text !== 'string' && !Buffer.isBuffer(text)) throw invalidArgument(`${what} must be a string.`);
  if (text.includes('\0'))
    throw invalidArgument(`${what} holds a NUL character, which Linux cannot pass on.`);
  return text;
}

function checkCommand(command: readonly Word[]): readonly Word[] {
  if (!Array.isArray(command) || !command[0]?.length) {
    throw invalidArgument(
      "the command must be a program and its arguments, as in ['make', '-j8'] or ['sh', '-c', line].",
    );
  }
  return command.map((word, index) => checkText(word, `argument ${index} of the command`));
}

export function checkEnvironment(env: NonNullable<WorkloadOptions['env']>): Record<string, string> {
  if (typeof env !== 'object' || Array.isArray(env))
    throw invalidArgument("env must be an object, as in { NAME: 'value' }.");
  const entries = Object.entries(env).flatMap(([name, value]) => {
    if (!/^[^=\0]+$/.test(name))
      throw invalidArgument(`env: ${JSON.stringify(name)} cannot be a variable's name.`);
    return value === undefined ? [] : [[name, checkText(`${value}`, `env: ${name}`)]];
  });
  return Object.fromEntries(entries);
}

/** The most that execve takes, whatever the stack limit. The kernel refuses what is less and still too much. */
const MOST_EXEC_BYTES = 6 * 2 ** 20;

function checkSize({ command, env = {} }: WorkloadSpec): void {
  const words = [...command, ...Object.entries(env).flat()];
  if (words.reduce((bytes, word) => bytes + word.length + 1, 0) <= MOST_EXEC_BYTES) return;
  const program = command[0]?.slice(0, 200);
  throw new IsometerError(
    'COMMAND_NOT_EXECUTABLE',
    `${program}: cannot execute: argument list too long. ${TOO_LONG_FIX}`,
  );
}

function parseInterval(interval: Duration): number {
  const milliseconds = parseDuration(interval, 'interval');
  if (milliseconds >= 1 && milliseconds < 2 ** 31) return milliseconds;
  throw invalidArgument(`interval: "${interval}" is out of range. Give 1ms to 24 days.`);
}

export function parseWorkload(
  command: readonly Word[],
  options: WorkloadOptions & { requests?: Requests; argv0?: string },
): WorkloadSpec {
  const { argv0, cwd, rootfs, env, limits, requests, events, interval } = options;
  const eventList = typeof events === 'string' ? [events] : events;
  if (eventList !== undefined && eventList.length !== 0) checkEvents(eventList);
  const spec = {
    command: checkCommand(command),
    argv0: argv0 === undefined ? undefined : checkText(argv0, 'argv0'),
    cwd: cwd === undefined ? undefined : checkText(cwd instanceof URL ? fileURLToPath(cwd) : cwd, 'cwd'),
    rootfs: rootfs === undefined ? undefined : resolveRootfs(checkText(rootfs, 'rootfs')),
    env: env && checkEnvironment(env),
    allotment: combineAllotments(NO_ALLOTMENT, parseAllotment({ limits, requests })),
    events: eventList,
    sampleIntervalMs: interval === undefined ? undefined : parseInterval(interval),
  };
  checkSize(spec);
  return spec;
}

export function commandsToDescribe(
  { command, argv0 }: WorkloadSpec,
  env: Readonly<Record<string, string>>,
  user: User | undefined,
): Command[] {
  const commands: Command[] = [['argv', ...command]];
  if (argv0 !== undefined) commands.push(['argv0', argv0]);
  for (const [name, value] of Object.entries(env)) commands.push(['setenv', name, value]);
  if (user) commands.push(['user', user.uid, user.gid, ...user.groups]);
  return commands;
}
