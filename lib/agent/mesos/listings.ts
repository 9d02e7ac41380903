// The routes and the call that list containers.
import * as z from 'zod/mini';
import { withDeadline } from '../../common/deadline.js';
import { ignore } from '../../common/promises.js';
import type { Containerizer, ContainerOverview } from '../../containers/containerizer.js';
import { parentOf } from '../../containers/ids.js';
import { cachedBy } from '../../export/families.js';
import type { AgentContext, OperatorCall } from '../feature.js';
import { HttpError, type Route, sendJson } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';
import { toContainerId } from './container-id.js';
import { toResourceStatistics } from './statistics.js';

/** The usage of a container that is being destroyed comes with its end, which a stuck process can put off. */
const DYING_USAGE_MS = 1000;
const FILTERS = ['container_id', 'framework_id', 'executor_id'] as const;
const VALID_FILTERS = ['', 'container_id', 'framework_id', 'framework_id,executor_id'];
const GET_CONTAINERS = z.optional(
  z.object({ show_nested: z.optional(z.boolean()), show_standalone: z.optional(z.boolean()) }),
);

const topLevel = ({ containerizer }: AgentContext) =>
  containerizer.overview().filter(({ id }) => !parentOf(id));
const statusOf = ({ id, pid }: ContainerOverview) => ({ container_id: toContainerId(id), executor_pid: pid });

/** Requests that overlap share each reading, so that many cost no more memory than one. */
const readingsOf = cachedBy((_: Containerizer) => new Map<string, Promise<object | undefined>>());

function statisticsOf(
  { containerizer, config }: AgentContext,
  { id, pid, state }: ContainerOverview,
): Promise<object | undefined> {
  const readings = readingsOf(containerizer);
  const key = `${id} ${pid} ${state}`;
  const shared = readings.get(key);
  if (shared) return shared;
  const usage = containerizer.usage(id);
  const reading = (state === 'destroying' ? withDeadline(usage, DYING_USAGE_MS, 'usage') : usage)
    .then((inTime) => toResourceStatistics(inTime, config.cgroupsEnableCfs), ignore)
    .finally(() => readings.delete(key));
  readings.set(key, reading);
  return reading;
}

function labelsOf({ ownerOf }: AgentContext, id: string) {
  const {
    frameworkId = 'standalone',
    executorId = id,
    executorName = executorId,
    source = executorId,
  } = ownerOf(id) ?? {};
  return { framework_id: frameworkId, executor_id: executorId, executor_name: executorName, source };
}

async function listStatistics(context: AgentContext): Promise<object[]> {
  const entries = topLevel(context).map(async (each) => ({
    ...labelsOf(context, each.id),
    statistics: await statisticsOf(context, each),
  }));
  return (await Promise.all(entries)).filter(({ statistics }) => statistics);
}

function listContainers(context: AgentContext, query: URLSearchParams): Promise<object[]> {
  const filters = FILTERS.filter((name) => query.has(name));
  if (!VALID_FILTERS.includes(filters.join())) {
    throw new HttpError(400, 'Filter by container_id, by framework_id, or by framework_id and executor_id.');
  }
  const entries = topLevel(context).flatMap((container) => {
    const entry = {
      ...labelsOf(context, container.id),
      container_id: container.id,
      status: statusOf(container),
    };
    if (filters.some((name) => entry[name] !== query.get(name))) return [];
    return statisticsOf(context, container).then((statistics) => ({ ...entry, statistics }));
  });
  return Promise.all(entries);
}

/** As much of Mesos's state as its exporter needs. */
function describeState(context: AgentContext): object {
  const frameworks = new Map<string, object[]>();
  for (const { id } of topLevel(context).filter((container) => context.ownerOf(container.id))) {
    const { framework_id, executor_id, executor_name, source } = labelsOf(context, id);
    const executors = frameworks.get(framework_id) ?? [];
    executors.push({ id: executor_id, name: executor_name, source, container: id });
    frameworks.set(framework_id, executors);
  }
  return { attributes: {}, frameworks: [...frameworks].map(([id, executors]) => ({ id, executors })) };
}

export function listingRoutes(context: AgentContext): Route[] {
  const route = (path: string, list: (query: URLSearchParams) => unknown): Route => ({
    method: 'GET',
    path,
    access: 'read',
    handle: async ({ response, query }) => sendJson(response, await list(query)),
  });
  return [
    route('/monitor/statistics', () => listStatistics(context)),
    route('/containers', (query) => listContainers(context, query)),
    route('/slave(1)/state', () => describeState(context)),
  ];
}

export function getContainersCall(context: AgentContext): OperatorCall {
  const describe = async (container: ContainerOverview) => {
    const owner = parentOf(container.id) ? undefined : context.ownerOf(container.id);
    return {
      container_id: toContainerId(container.id),
      framework_id: owner && { value: owner.frameworkId },
      executor_id: owner && { value: owner.executorId },
      executor_name: owner?.executorName,
      container_status: statusOf(container),
      resource_statistics: await statisticsOf(context, container),
    };
  };
  return {
    access: 'read',
    async handle(payload) {
      const { show_nested, show_standalone } = checkShape(GET_CONTAINERS, payload, 'get_containers') ?? {};
      const isShown = ({ id }: ContainerOverview) =>
        parentOf(id) ? show_nested : show_standalone || context.ownerOf(id);
      const containers = await Promise.all(context.containerizer.overview().filter(isShown).map(describe));
      return { result: containers.length > 0 ? { containers } : {} };
    },
  };
}
