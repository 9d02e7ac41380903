import { invalidArgument } from '../common/errors.js';
import { definedOnly } from '../common/objects.js';
import { checkOptionNames } from '../common/options.js';
import type { Limits, Requests } from './limits.js';
import { quoted } from './quoted.js';
import { BYTES_PER_MB } from './resource.js';
import type { Resources } from './resources.js';

/** How far a task may go beyond its request. `mem` is in MB, and `Infinity` is no limit. */
export interface ResourceLimits {
  readonly cpus?: number;
  readonly mem?: number;
}

/** Mesos's floors, and the most that a container's limits can express. */
const BOUNDS = { cpus: [0.01, 100_000], mem: [32, 2 ** 32] } as const;

function checkLimit(name: keyof ResourceLimits, limit: unknown, request: number): number | undefined {
  const [least, most] = BOUNDS[name];
  if (request > most)
    throw invalidArgument(`resource "${name}": ${request} is more than a container can have.`);
  if (limit === undefined) return undefined;
  if (typeof limit !== 'number' || !(limit <= most || limit === Number.POSITIVE_INFINITY))
    throw invalidArgument(
      `the ${name} limit must be a number up to ${most}, or Infinity, not ${quoted(limit)}.`,
    );
  if (request === 0)
    throw invalidArgument(`the ${name} limit needs a request. Add ${name} to the resources.`);
  if (limit >= request) return Math.max(limit, least);
  throw invalidArgument(
    `the ${name} limit (${limit}) is below its request (${request}). Raise the limit or lower the request.`,
  );
}

/** The `requests` and `limits` to launch a container with. Throws INVALID_ARGUMENT for a limit that does not fit. */
export function toContainerResources(
  resources: Resources,
  limits: ResourceLimits = {},
): { requests: Requests; limits: Limits } {
  checkOptionNames(limits, ['cpus', 'mem'], 'the limits');
  const [cpus, mem] = [resources.amount('cpus'), resources.amount('mem')];
  const toBytes = (megabytes: number | undefined) =>
    megabytes ? Math.round(Math.max(megabytes, 1) * BYTES_PER_MB) : undefined;
  return {
    requests: definedOnly({ cpus: cpus || undefined, memory: toBytes(mem) }),
    limits: definedOnly({
      cpus: checkLimit('cpus', limits.cpus, cpus),
      memory: toBytes(checkLimit('mem', limits.mem, mem)),
      gpus: resources.amount('gpus') || undefined,
    }),
  };
}
