// Reservations and volumes for operators, by the names that Mesos's master gives these calls.
import { hostname } from 'node:os';
import * as z from 'zod/mini';
import type { Broker } from '../../broker/broker.js';
import type { VolumeView } from '../../broker/machine/view.js';
import { keyOf, nameOf, repeatedIn } from '../../broker/machine/volumes.js';
import { codeOf, invalidArgument, messageOf } from '../../common/errors.js';
import { allSettledOrThrow } from '../../common/promises.js';
import { toResourceJson } from '../../resources/json-form.js';
import { isVolume, Resources, type VolumeResource } from '../../resources/resources.js';
import type { AgentContext, OperatorCall } from '../feature.js';
import { HttpError } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';
import { ID } from './shapes.js';

const CHANGE = z.looseObject({ agent_id: z.optional(ID) });
const CONFLICTS = ['INSUFFICIENT_RESOURCES', 'UNKNOWN_VOLUME', 'VOLUME_EXISTS', 'VOLUME_IN_USE'];

const unlessEmpty = <Item>(list: Item[]) => (list.length > 0 ? list : undefined);

function describe({ role, id, sizeBytes, shared, containerPath, principal, path, usedBy }: VolumeView) {
  const used_by = usedBy.map(({ frameworkId, taskId }) => ({ framework_id: frameworkId, task_id: taskId }));
  const details = { container_path: containerPath, principal, path, used_by: unlessEmpty(used_by) };
  return { role, id, size_bytes: sizeBytes, shared, ...details };
}

/** An entry of GET_VOLUMES. */
export type VolumeJson = ReturnType<typeof describe>;

function volumesIn(resources: Resources): VolumeResource[] {
  const entries = resources.toJSON();
  if (entries.length === 0 || !entries.every(isVolume))
    throw invalidArgument('volumes must list persistent volumes: reserved disk, with disk.persistence.');
  if (repeatedIn(entries.map(nameOf))) throw invalidArgument('a volume is named twice.');
  return entries;
}

async function createVolumes(broker: Broker, resources: Resources): Promise<void> {
  const volumes = volumesIn(resources).map((resource) => {
    const { containerPath, shared, principal, readOnly } = resource.volume;
    if (readOnly) throw invalidArgument('a volume cannot be created read-only. A task may ask for it so.');
    return { ...nameOf(resource), size: resource.scalar, containerPath, shared, principal };
  });
  await broker.createVolumes(volumes);
}

/** All or none. */
async function destroyVolumes(broker: Broker, resources: Resources): Promise<void> {
  const names = volumesIn(resources).map(nameOf);
  const idle = new Set(
    broker
      .volumes()
      .filter(({ usedBy }) => usedBy.length === 0)
      .map(keyOf),
  );
  const obstacle = names.find((name) => !idle.has(keyOf(name)));
  // Asked for that one alone, the broker refuses with the reason.
  await allSettledOrThrow((obstacle ? [obstacle] : names).map((name) => broker.destroyVolume(name)));
}

function describeAgent({ address }: AgentContext, broker: Broker) {
  const { total, used, offered } = broker.state();
  const { cpus, mem, readOnly } = broker.enforcement;
  const list = (resources: Resources) => unlessEmpty(toResourceJson(resources, { form: 'reservations' }));
  return {
    agent_info: { id: { value: broker.agentId }, hostname: hostname(), port: address.port },
    active: true,
    total_resources: list(total),
    allocated_resources: list(used),
    offered_resources: list(offered),
    isometer: { limits: { cpus, mem, read_only: readOnly } },
  };
}

/** The entry of GET_AGENTS. */
export type AgentJson = ReturnType<typeof describeAgent>;

export function operatorCalls(context: AgentContext, broker: Broker): Record<string, OperatorCall> {
  const change = (type: string, list: string, act: (resources: Resources) => Promise<void>) => {
    const handle: OperatorCall['handle'] = async (payload) => {
      const given = checkShape(CHANGE, payload, type.toLowerCase());
      if ((given.agent_id ?? broker.agentId) !== broker.agentId)
        throw invalidArgument("agent_id is not this host's. Leave it out.");
      const resources = Resources.fromJson(given[list]);
      await act(resources).catch((error) => {
        throw CONFLICTS.includes(codeOf(error) ?? '') ? new HttpError(409, messageOf(error)) : error;
      });
      context.log.info('an operator changed resources', { call: type, resources: `${resources}` });
      return { status: 202 };
    };
    return { [type]: { access: 'control', handle } satisfies OperatorCall };
  };
  const read = (result: () => object): OperatorCall => ({
    access: 'read',
    handle: async () => ({ result: result() }),
  });
  return {
    GET_AGENTS: read(() => ({ agents: [describeAgent(context, broker)] })),
    GET_VOLUMES: read(() => ({ volumes: unlessEmpty(broker.volumes().map(describe)) })),
    ...change('CREATE_VOLUMES', 'volumes', (volumes) => createVolumes(broker, volumes)),
    ...change('DESTROY_VOLUMES', 'volumes', (volumes) => destroyVolumes(broker, volumes)),
    ...change('RESERVE_RESOURCES', 'resources', (resources) => broker.reserve(resources)),
    ...change('UNRESERVE_RESOURCES', 'resources', (resources) => broker.unreserve(resources)),
  };
}
