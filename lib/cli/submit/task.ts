// From the command line to a task in Mesos's JSON.
import { isUtf8 } from 'node:buffer';
import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import type { AgentWhereabouts } from '../../agent/client.js';
import { MEASURE_ONLY } from '../../broker/enforcement.js';
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { definedOnly } from '../../common/objects.js';
import { checkEvents } from '../../perf/index.js';
import { toResourceJson } from '../../resources/json-form.js';
import { parseAllotment, type ResolvedLimits } from '../../resources/limits.js';
import { BYTES_PER_MB } from '../../resources/resource.js';
import type { Resources } from '../../resources/resources.js';
import { rawWords, showBytes } from '../arguments.js';
import { variablesNotUtf8 } from '../inheritance.js';
import type { AgentHost } from '../volume/host.js';
import type { TaskOutput } from './task-output.js';

export interface SubmitFlags extends AgentWhereabouts {
  cpus?: string;
  memory?: string;
  disk?: string;
  gpus?: string;
  role?: string;
  volume?: string[];
  inSandbox?: boolean;
  user?: string;
  timeout?: string;
  killGrace?: string;
  events?: string[];
  json?: string;
  quiet?: boolean;
}

const LIMIT_FLAGS = [
  ['--cpus', 'cpus', 'cpus'],
  ['--memory', 'mem', 'memoryBytes'],
] as const;

const toDuration = (seconds: number | null | undefined) =>
  seconds == null ? undefined : { nanoseconds: Math.round(seconds * 1e9) };

/** Ours, less what would misdescribe the task's user, directory or GPUs. */
function environmentOf({ user, inSandbox, gpus }: SubmitFlags) {
  const withheld = [
    ...(user === undefined ? [] : ['HOME', 'USER', 'LOGNAME']),
    ...(inSandbox ? ['PWD'] : []),
    ...(gpus === undefined ? [] : ['CUDA_VISIBLE_DEVICES']),
  ];
  const altered = variablesNotUtf8().find((name) => !withheld.includes(name));
  if (altered !== undefined)
    throw invalidArgument(
      `the variable ${showBytes(altered)} is not UTF-8, which JSON cannot carry. Leave it out with env -u, or set it in a script.`,
    );
  return Object.entries(process.env).flatMap(([name, value]) =>
    withheld.includes(name) ? [] : { name, value },
  );
}

function directoryOf({ inSandbox }: SubmitFlags): string | undefined {
  if (inSandbox) return undefined;
  const cwd = process.cwd();
  const bytes = cwd.includes('\ufffd') && realpathSync.native('.', 'buffer');
  if (!bytes || isUtf8(bytes)) return cwd;
  throw invalidArgument(
    `the current directory ${showBytes(bytes.toString('latin1'))} is not UTF-8, which JSON cannot carry. Submit from another.`,
  );
}

export class TaskPlan {
  /** As the result gives them. */
  limits: ResolvedLimits;
  readonly #words: readonly string[];
  readonly #cwd: string | undefined;
  readonly #variables: object[];
  readonly #events: string[] | undefined;

  /** Throws for what is wrong, so that nobody waits their turn to hear it. */
  constructor(words: readonly string[], flags: SubmitFlags, amounts: Resources) {
    if (!words[0]) throw invalidArgument('the command is empty. Give a program and its arguments.');
    if (rawWords(words) !== words)
      throw invalidArgument(
        'an argument is not UTF-8, which JSON cannot carry. Put the command in a script.',
      );
    this.#words = words;
    this.#cwd = directoryOf(flags);
    this.#variables = environmentOf(flags);
    this.#events = flags.events?.filter((list) => list !== 'none');
    if (this.#events?.length) checkEvents(this.#events);
    const { cpus, gpus, timeout, killGrace } = flags;
    const memory = Math.round(amounts.amount('mem') * BYTES_PER_MB) || undefined;
    this.limits = parseAllotment({ limits: { cpus, memory, gpus, timeout, killGrace } }).limits;
  }

  /** Throws for a limit that the agent cannot set, unless it was told only to measure. Returns the warnings. */
  fitTo({ limits }: AgentHost): string[] {
    const warnings: string[] = [];
    for (const [flag, name, key] of LIMIT_FLAGS) {
      const { [key]: limit, ...others } = this.limits;
      const { enforced, obstacle } = limits[name];
      if (limit === undefined || enforced) continue;
      if (obstacle)
        throw new IsometerError(
          'LIMIT_UNENFORCEABLE',
          `${flag}: the agent cannot enforce it: ${obstacle}. ${MEASURE_ONLY}`,
        );
      this.limits = others;
      warnings.push(`${flag} was set aside, and was no limit: the agent's --isolation only measures that`);
    }
    return warnings;
  }

  toJson(id: string, agentId: object, resources: Resources, { fifos }: TaskOutput): object {
    const [program = ''] = this.#words;
    const { cpus, memoryBytes, timeoutSeconds, killGraceSeconds } = this.limits;
    const limitOf = (name: string, isSet: unknown) => (isSet ? { value: resources.amount(name) } : undefined);
    return {
      // Whoever may read the agent sees the name, and arguments may hold secrets.
      name: basename(program),
      task_id: { value: id },
      agent_id: agentId,
      resources: toResourceJson(resources),
      limits: definedOnly({ cpus: limitOf('cpus', cpus), mem: limitOf('mem', memoryBytes) }),
      command: {
        shell: false,
        value: program,
        arguments: this.#words,
        environment: { variables: this.#variables },
      },
      max_completion_time: toDuration(timeoutSeconds),
      kill_policy: { grace_period: toDuration(killGraceSeconds) },
      isometer: {
        cwd: this.#cwd,
        stdout_fifo: fifos.stdout,
        stderr_fifo: fifos.stderr,
        events: this.#events,
      },
    };
  }
}
