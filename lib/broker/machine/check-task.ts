// What makes one task valid, whatever the broker's state. No message repeats a command or an environment.

import { invalidArgument } from '../../common/errors.js';
import { definedOnly, isRecord } from '../../common/objects.js';
import { checkOptionNames } from '../../common/options.js';
import type { LaunchConfig } from '../../containers/launch-config.js';
import { type Duration, parseDuration } from '../../metrics/units.js';
import { DEFAULT_KILL_GRACE_SECONDS } from '../../resources/limits.js';
import { quoted } from '../../resources/quoted.js';
import { checkId, checkLabels, type Label, optionalText } from '../../resources/resource.js';
import { Resources, type ResourcesInput } from '../../resources/resources.js';
import { type ResourceLimits, toContainerResources } from '../../resources/to-container.js';
import type { TaskInfo } from '../calls.js';
import { NO_READ_ONLY } from '../enforcement.js';
import { describeVolume, requireEach } from './conversions.js';
import type { VolumeUse } from './records.js';
import { keyOf, nameOf } from './volumes.js';

export interface CheckedTask {
  readonly id: string;
  readonly name: string;
  readonly resources: Resources;
  readonly limits: ResourceLimits;
  readonly sharesCgroups: boolean;
  readonly killGraceMs: number;
  readonly labels?: readonly Label[];
  /** For a container of its own. */
  readonly config: LaunchConfig;
}

const FIELDS = [
  ...['id', 'name', 'command', 'resources', 'limits', 'env', 'user', 'killGrace', 'maxCompletionTime'],
  ...['shareCgroups', 'labels', 'agentId', 'fault', 'launchOptions'],
];
const LONGEST_MS = 100 * 365 * 86_400_000;

/** Milliseconds. Anything over a century, Infinity included, is a century. */
export function parseWait(duration: Duration, option: string): number {
  if (typeof duration === 'number' && duration < 0) throw invalidArgument(`${option} cannot be negative.`);
  return typeof duration === 'number' && duration > LONGEST_MS
    ? LONGEST_MS
    : Math.min(parseDuration(duration, option), LONGEST_MS);
}

/** The resources of an operation on offers of `role`. */
export function resourcesFor(role: string, input: ResourcesInput): Resources {
  const resources = Resources.from(input);
  requireEach(
    resources,
    ({ allocationRole = role }) => allocationRole === role,
    `is allocated to another role than the offer's, ${quoted(role)}`,
  );
  return resources.without('allocationRole');
}

const isWord = (word: unknown) => typeof word === 'string' && !word.includes('\0');

function checkCommand(command: TaskInfo['command']): string[] {
  const words = typeof command === 'string' && command !== '' ? ['/bin/sh', '-c', command] : command;
  if (Array.isArray(words) && words[0] && words.every(isWord)) return [...words];
  throw invalidArgument("a task needs a command with no NUL in it, as in ['make', '-j8'] or 'make -j8'.");
}

function checkEnv(env: TaskInfo['env'] = {}): TaskInfo['env'] {
  const isValid = ([name, value = '']: [string, unknown]) => /^[^=\0]+$/.test(name) && isWord(value);
  if (isRecord(env) && Object.entries(env).every(isValid)) return { ...env };
  throw invalidArgument('env must map names to strings, with no NUL in either and no "=" in a name.');
}

function parseLimits(limits: TaskInfo['limits'] = {}): ResourceLimits {
  checkOptionNames(limits, ['cpus', 'mem'], 'the limits');
  const { cpus, mem } = limits;
  return definedOnly({ cpus, mem: typeof mem === 'string' ? Resources.from({ mem }).amount('mem') : mem });
}

export function checkTask(
  task: TaskInfo,
  where: { role: string; agentId: string; user?: string },
): CheckedTask {
  checkOptionNames(task, FIELDS, 'the fields of a task');
  const { id, shareCgroups = true, killGrace, maxCompletionTime, agentId = where.agentId } = task;
  checkId(id, 'task');
  if (task.fault !== undefined) throw invalidArgument(task.fault);
  if (agentId !== where.agentId) throw invalidArgument(`the agent id ${quoted(agentId)} is not this host's.`);
  if (typeof shareCgroups !== 'boolean') throw invalidArgument('shareCgroups must be true or false.');
  const resources = resourcesFor(where.role, task.resources);
  if (resources.isEmpty) throw invalidArgument('a task needs resources, as in { cpus: 1, mem: 128 }.');
  const limits = parseLimits(task.limits);
  const allotment = toContainerResources(resources, limits);
  const killGraceMs =
    killGrace === undefined ? DEFAULT_KILL_GRACE_SECONDS * 1000 : parseWait(killGrace, 'killGrace');
  // To a container, a timeout of 0 is none.
  const timeLimits = maxCompletionTime !== undefined && {
    timeout: Math.max(parseWait(maxCompletionTime, 'maxCompletionTime'), 1),
    killGrace: killGraceMs,
  };
  return {
    id,
    name: optionalText(task.name, "a task's name") ?? id,
    resources,
    limits,
    sharesCgroups: shareCgroups,
    killGraceMs,
    labels: checkLabels(task.labels),
    config: {
      ...task.launchOptions,
      command: checkCommand(task.command),
      env: checkEnv(task.env),
      user: optionalText(task.user, "a task's user") ?? where.user,
      requests: allotment.requests,
      limits: { ...allotment.limits, ...timeLimits },
    },
  };
}

const ancestorsOf = (path: string) => Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));

/** Where each volume goes in one sandbox. */
export function placeVolumes(sources: readonly Resources[], enforcesReadOnly: boolean): VolumeUse[] {
  const uses = new Map<string, VolumeUse>();
  const [paths, ancestors] = [new Set<string>(), new Set<string>()];
  for (const resources of sources) {
    if (resources.toJSON().length > [...resources].length) throw invalidArgument('a volume is named twice.');
    for (const resource of resources.volumes) {
      const { containerPath, readOnly = false } = resource.volume;
      const use = { ...nameOf(resource), containerPath, readOnly };
      const refuse = (fault: string) => invalidArgument(`${describeVolume(use)} ${fault}.`);
      const above = ancestorsOf(containerPath);
      if (uses.has(keyOf(use))) throw refuse('is named twice');
      if (ancestors.has(containerPath) || [containerPath, ...above].some((path) => paths.has(path)))
        throw refuse(`overlaps another at ${quoted(containerPath)}. Give each a path of its own`);
      if (readOnly && !enforcesReadOnly)
        throw refuse(`cannot be made read-only: ${NO_READ_ONLY}. Ask for it writable`);
      uses.set(keyOf(use), use);
      paths.add(containerPath);
      for (const path of above) ancestors.add(path);
    }
  }
  return [...uses.values()];
}
