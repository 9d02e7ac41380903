import * as z from 'zod/mini';
import { invalidArgument } from '../../common/errors.js';
import { depthOf } from '../../containers/ids.js';
import type { LaunchConfig } from '../../containers/launch-config.js';
import { BYTES_PER_MB } from '../../resources/resource.js';
import { Resources } from '../../resources/resources.js';
import { type ResourceLimits, toContainerResources } from '../../resources/to-container.js';
import { checkShape } from '../http/json-body.js';
import { fromContainerId, WITH_CONTAINER_ID } from './container-id.js';

/** Ignoring one of these would run the command without something that it asked for. */
const unsupported = z.optional(
  z.custom((value) => Array.isArray(value) && value.length === 0, 'is not supported'),
);

export const COMMAND = z.object({
  shell: z.optional(z.boolean()),
  value: z.string().check(z.minLength(1, 'is empty')),
  arguments: z.optional(z.array(z.string())),
  user: z.optional(z.string()),
  environment: z.optional(
    z.object({
      variables: z.optional(
        z.array(
          z.object({
            name: z.string().check(z.regex(/^[^=\0]+$/, 'is empty or holds "="')),
            value: z.string(),
          }),
        ),
      ),
    }),
  ),
  uris: unsupported,
});

const LIMIT = z.object({
  value: z.union(
    [z.number().check(z.positive('must be above 0')), z.literal('Infinity')],
    'must be a number above 0, or "Infinity"',
  ),
});

export const CONTAINER = z.optional(
  z.object({
    type: z.literal('MESOS'),
    linux_info: z.optional(z.object({ share_cgroups: z.optional(z.boolean()) })),
    mesos: z.optional(z.object({ image: unsupported })),
    docker: unsupported,
    volumes: unsupported,
    network_infos: unsupported,
  }),
);

const LAUNCH = z.object({
  ...WITH_CONTAINER_ID,
  command: COMMAND,
  resources: z.optional(z.unknown()),
  limits: z.optional(z.record(z.string(), LIMIT)),
  container: CONTAINER,
});

export function toCommand({
  shell = true,
  value,
  arguments: argv = [],
  user,
  environment,
}: z.infer<typeof COMMAND>) {
  const env = Object.fromEntries((environment?.variables ?? []).map((each) => [each.name, each.value]));
  const [argv0, ...rest] = shell ? ['sh', '-c', value] : argv;
  return { command: [shell ? '/bin/sh' : value, ...rest], argv0, env, user };
}

/** A task's limit needs a request, since the broker accounts by requests. Here one may stand alone. */
function toAllotment(resources: Resources, { cpus, mem, ...others }: ResourceLimits) {
  const [hasCpus, hasMem] = [resources.amount('cpus') > 0, resources.amount('mem') > 0];
  const { requests, limits } = toContainerResources(resources, {
    ...others,
    cpus: hasCpus ? cpus : undefined,
    mem: hasMem ? mem : undefined,
  });
  return { requests, limits: { cpus, memory: mem && mem * BYTES_PER_MB, ...limits } };
}

/** The payload of LAUNCH_CONTAINER. Throws if it is invalid. */
export function parseLaunch(payload: unknown): { id: string; config: LaunchConfig } {
  const call = checkShape(LAUNCH, payload, 'launch_container');
  const id = fromContainerId(call.container_id);
  const depth = depthOf(id);
  const resources = Resources.fromJson(call.resources);
  const limits = Object.entries(call.limits ?? {}).map(([name, { value }]) => [name, Number(value)]);
  const shareCgroups = call.container?.linux_info?.share_cgroups ?? depth > 1;
  const refuse = (fault: string) => invalidArgument(`container "${id}" ${fault}.`);

  if ([...resources].some(({ reservation }) => reservation)) {
    throw refuse('has reserved resources or volumes, which only a task can have. Give unreserved ones');
  }
  if (depth === 1 && shareCgroups)
    throw refuse('has no parent to share cgroups with. Leave out share_cgroups');
  if (depth > 2 && (!resources.isEmpty || limits.length > 0 || !shareCgroups)) {
    throw refuse('is nested too deep for resources, limits or cgroups of its own. Leave them out');
  }
  if (shareCgroups && limits.length > 0)
    throw refuse("shares its parent's cgroups and limits. Set share_cgroups to false");
  // The resources of one that shares are part of its parent's.
  const allotment = shareCgroups ? {} : toAllotment(resources, Object.fromEntries(limits));
  return { id, config: { ...toCommand(call.command), ...allotment, shareCgroups } };
}
