import * as z from 'zod/mini';
import { invalidArgument } from '../../common/errors.js';
import { depthOf } from '../../containers/ids.js';
import type { LaunchConfig } from '../../containers/launch-config.js';
import { checkShape } from '../http/json-body.js';
import { fromContainerId, WITH_CONTAINER_ID } from './container-id.js';

const MB = 2 ** 20;
const scalar = z.object({ value: z.number() });
const limit = z.optional(z.object({ value: z.union([z.number(), z.literal('Infinity')]) }));

const LAUNCH = z.object({
  ...WITH_CONTAINER_ID,
  command: z.object({
    shell: z.optional(z.boolean()),
    value: z.string(),
    arguments: z.optional(z.array(z.string())),
    user: z.optional(z.string()),
    environment: z.optional(
      z.object({ variables: z.optional(z.array(z.object({ name: z.string(), value: z.string() }))) }),
    ),
  }),
  resources: z.optional(z.array(z.object({ name: z.string(), scalar: z.optional(scalar) }))),
  limits: z.optional(z.object({ cpus: limit, mem: limit })),
  container: z.optional(
    z.object({
      type: z.literal('MESOS'),
      linux_info: z.optional(z.object({ share_cgroups: z.optional(z.boolean()) })),
    }),
  ),
});

export function parseLaunch(payload: unknown): { id: string; config: LaunchConfig } {
  const {
    container_id,
    command,
    resources = [],
    limits,
    container,
  } = checkShape(LAUNCH, payload, 'launch_container');
  const id = fromContainerId(container_id);
  const shareCgroups = container?.linux_info?.share_cgroups;
  if (depthOf(id) === 1 && shareCgroups)
    throw invalidArgument('share_cgroups: a standalone container has no parent to share with.');
  const amount = (name: string) => resources.find((each) => each.name === name)?.scalar?.value;
  const bytes = (megabytes: number | undefined) => megabytes && megabytes * MB;
  const config: LaunchConfig = {
    command:
      command.shell === false
        ? [command.value, ...(command.arguments ?? []).slice(1)]
        : ['/bin/sh', '-c', command.value],
    env: Object.fromEntries((command.environment?.variables ?? []).map(({ name, value }) => [name, value])),
    user: command.user,
    requests: { cpus: amount('cpus'), memory: bytes(amount('mem')) },
    limits: {
      cpus: limits?.cpus && Number(limits.cpus.value),
      memory: bytes(limits?.mem && Number(limits.mem.value)),
      gpus: amount('gpus'),
    },
    shareCgroups,
  };
  return { id, config };
}
