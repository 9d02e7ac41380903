// Imported only when there is something to recover, because zod is slow to load.
import { readFile } from 'node:fs/promises';
import { en } from 'zod/locales';
import * as z from 'zod/mini';
import { absentIfMissing, IsometerError, messageOf } from '../../common/errors.js';
import type { ExitReport } from '../../launcher/protocol.js';
import type { Termination } from '../termination.js';
import { CHECKPOINT_FILE, type Checkpoint, EXIT_FILE, FORMAT_VERSION, TERMINATION_FILE } from './format.js';

const amount = z.number().check(z.nonnegative());
const limit = z.nullish(amount);
const pid = z.int().check(z.minimum(2));
const absolutePath = z.string().check(z.startsWith('/'));
const strings = z.array(z.string());
const reasons = z.record(z.string(), z.string());
const cgroup = z.object({
  path: absolutePath,
  version: z.literal([1, 2]),
  hierarchy: z.string(),
});

const allotment = z.object({
  requests: z.partial(z.object({ cpus: amount, memoryBytes: amount })),
  limits: z.object({
    cpus: limit,
    cpuWeight: limit,
    cpuset: z.nullish(z.string()),
    memoryBytes: limit,
    swapBytes: limit,
    pids: limit,
    gpus: z.optional(z.int().check(z.nonnegative())),
    io: z.nullish(z.array(z.looseObject({ device: z.string() }))),
    timeoutSeconds: limit,
    cpuTimeSeconds: limit,
    killGraceSeconds: z.optional(amount),
  }),
});

const CHECKPOINT: z.ZodMiniType<Checkpoint> = z.object({
  id: z.string(),
  command: strings,
  bootId: z.string(),
  pid,
  startTicks: amount,
  startedNanos: z.number().check(z.positive()),
  launcherPid: z.optional(pid),
  isolators: strings,
  placement: z.object({ cgroups: z.record(z.string(), cgroup), homes: z.array(cgroup) }),
  allotment,
  pending: z.optional(allotment),
  events: z.optional(strings),
  rootfs: z.optional(absolutePath),
  gpus: z.optional(z.object({ uuids: strings, enforcement: z.literal(['cgroup', 'environment']) })),
  user: z.optional(
    z.object({
      uid: amount,
      gid: amount,
      groups: z.array(amount),
      name: z.optional(z.string()),
      home: z.optional(z.string()),
    }),
  ),
});

const EXIT: z.ZodMiniType<ExitReport> = z.looseObject({
  startedNanos: amount,
  leftovers: amount,
  survivors: amount,
  status: z.optional(amount),
  limitation: z.optional(z.string()),
});

const TERMINATION: z.ZodMiniType<{ termination: Termination }> = z.object({
  termination: z.looseObject({
    id: z.string(),
    exitCode: z.nullable(amount),
    signal: z.nullable(z.string()),
    limitation: z.nullable(z.string()),
    leftoverProcesses: amount,
    usage: z.looseObject({ method: reasons, unavailable: reasons }),
  }),
});

export function damaged(path: string, fault: string): IsometerError {
  return new IsometerError('DAMAGED_CHECKPOINT', `${path} ${fault}`);
}

/** Nothing if the file does not exist. Throws DAMAGED_CHECKPOINT if it makes no sense. */
async function readVersioned<T>(path: string, schema: z.ZodMiniType<T>): Promise<T | undefined> {
  const text = await readFile(path, 'utf8').catch(absentIfMissing);
  if (text === undefined) return undefined;
  let content: { version?: unknown } | null;
  try {
    content = JSON.parse(text.replace(/^\ufeff/, ''));
  } catch (error) {
    throw damaged(path, `is not JSON (${messageOf(error)})`);
  }
  const version = content?.version;
  if (typeof version === 'number' && version > FORMAT_VERSION) {
    throw damaged(path, `has format version ${version}, from a newer isometer: upgrade to recover it`);
  }
  if (version !== FORMAT_VERSION) throw damaged(path, 'has no format version');
  const { data, error } = schema.safeParse(content, { error: en().localeError });
  if (error)
    throw damaged(path, `is invalid at ${error.issues[0]?.path.join('.')} (${error.issues[0]?.message})`);
  return data;
}

export const readCheckpoint = (directory: string) =>
  readVersioned(`${directory}/${CHECKPOINT_FILE}`, CHECKPOINT);
export const readExit = (directory: string) => readVersioned(`${directory}/${EXIT_FILE}`, EXIT);

export async function readTermination(directory: string): Promise<Termination | undefined> {
  return (await readVersioned(`${directory}/${TERMINATION_FILE}`, TERMINATION))?.termination;
}
