// Imported only when there is something to recover, because zod is slow to load.
import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { absentIfMissing, IsometerError, messageOf } from '../../common/errors.js';
import type { ExitReport } from '../../launcher/protocol.js';
import type { Termination } from '../termination.js';
import { CHECKPOINT_FILE, type Checkpoint, EXIT_FILE, FORMAT_VERSION, TERMINATION_FILE } from './format.js';

const amount = z.number().nonnegative();
const limit = amount.nullish();
const strings = z.array(z.string());
const reasons = z.record(z.string(), z.string());
const cgroup = z.object({
  path: z.string().startsWith('/'),
  version: z.literal([1, 2]),
  hierarchy: z.string(),
});

const allotment = z.object({
  requests: z.object({ cpus: amount, memoryBytes: amount }).partial(),
  limits: z.object({
    cpus: limit,
    cpuWeight: limit,
    cpuset: z.string().nullish(),
    memoryBytes: limit,
    swapBytes: limit,
    pids: limit,
    gpus: z.int().nonnegative().optional(),
    io: z.array(z.looseObject({ device: z.string() })).nullish(),
    timeoutSeconds: limit,
    cpuTimeSeconds: limit,
    killGraceSeconds: amount.optional(),
  }),
});

const CHECKPOINT: z.ZodType<Checkpoint> = z.object({
  id: z.string(),
  command: strings,
  bootId: z.string(),
  pid: z.int().min(2),
  startTicks: amount,
  startedNanos: z.number().positive(),
  launcherPid: z.int().min(2).optional(),
  isolators: strings,
  placement: z.object({ cgroups: z.record(z.string(), cgroup), homes: z.array(cgroup) }),
  allotment,
  pending: allotment.optional(),
  events: strings.optional(),
  rootfs: z.string().startsWith('/').optional(),
  gpus: z.object({ uuids: strings, enforcement: z.literal(['cgroup', 'environment']) }).optional(),
  user: z
    .object({
      uid: amount,
      gid: amount,
      groups: z.array(amount),
      name: z.string().optional(),
      home: z.string().optional(),
    })
    .optional(),
});

const EXIT: z.ZodType<ExitReport> = z.looseObject({
  startedNanos: amount,
  leftovers: amount,
  survivors: amount,
  status: amount.optional(),
  limitation: z.string().optional(),
});

const TERMINATION: z.ZodType<{ termination: Termination }> = z.object({
  termination: z.looseObject({
    id: z.string(),
    exitCode: amount.nullable(),
    signal: z.string().nullable(),
    limitation: z.string().nullable(),
    leftoverProcesses: amount,
    usage: z.looseObject({ method: reasons, unavailable: reasons }),
  }),
});

export function damaged(path: string, fault: string): IsometerError {
  return new IsometerError('DAMAGED_CHECKPOINT', `${path} ${fault}`);
}

/** Nothing if the file does not exist. Throws DAMAGED_CHECKPOINT if it makes no sense. */
async function readVersioned<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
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
  const { data, error } = schema.safeParse(content);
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
