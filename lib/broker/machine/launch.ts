// LAUNCH and LAUNCH_GROUP. Each throws the reason before it has changed anything.
import { invalidArgument } from '../../common/errors.js';
import { definedOnly } from '../../common/objects.js';
import { checkOptionNames } from '../../common/options.js';
import type { LaunchConfig } from '../../containers/launch-config.js';
import { quoted } from '../../resources/quoted.js';
import { checkId, optionalText } from '../../resources/resource.js';
import { Resources } from '../../resources/resources.js';
import { toContainerResources } from '../../resources/to-container.js';
import type { ExecutorInfo, TaskInfo } from '../calls.js';
import type { AcceptedOffers } from './accepted-offers.js';
import type { Books } from './books.js';
import { type CheckedTask, checkTask, placeVolumes, resourcesFor } from './check-task.js';
import { containerIdFrom } from './container-ids.js';
import type { ExecutorLaunch } from './context.js';
import { sum } from './ledger.js';
import type { ExecutorRecord, TaskRecord } from './records.js';

const UNLIMITED = Number.POSITIVE_INFINITY;
const LEAST_MEMORY = 32;

function checkNewTask(
  { agentId, tasks }: Books,
  { framework, role }: AcceptedOffers,
  info: TaskInfo,
): CheckedTask {
  const task = checkTask(info, { role, agentId, user: framework.user });
  if (!tasks.find(framework.id, task.id)) return task;
  throw invalidArgument(
    `the task id ${quoted(task.id)} is a duplicate. It is in use until that task's last update is acknowledged.`,
  );
}

type Placing = Pick<TaskRecord, 'executorId' | 'containerId' | 'volumes' | 'group' | 'memoryCeiling'>;

function addTask({ tasks, volumes }: Books, pool: AcceptedOffers, task: CheckedTask, placing: Placing): void {
  const { id, name, killGraceMs, labels } = task;
  const { frameworkId, role } = pool;
  const resources = [...volumes.asCreated(task.resources)];
  pool.use(task.resources);
  tasks.add({
    frameworkId,
    id,
    name,
    role,
    resources,
    killGraceMs,
    labels,
    ...placing,
    state: 'TASK_STAGING',
    updates: [],
  });
}

export function launchTask(books: Books, pool: AcceptedOffers, info: TaskInfo): void {
  const { context, tasks } = books;
  const task = checkNewTask(books, pool, info);
  if (tasks.findExecutor(pool.frameworkId, task.id))
    throw invalidArgument(`the task id ${quoted(task.id)} is a duplicate: an executor has it.`);
  const volumes = placeVolumes([task.resources], context.settings.enforcesReadOnly);
  pool.require([task.resources]);
  const containerId = containerIdFrom(context.newId());
  addTask(books, pool, task, { executorId: task.id, containerId, volumes });
  context.emit({ type: 'launch', tasks: [{ containerId, config: task.config, volumes }] });
}

function checkMembers(books: Books, pool: AcceptedOffers, infos: readonly TaskInfo[]): CheckedTask[] {
  const members = infos.map((info) => checkNewTask(books, pool, info));
  const ids = new Set<string>();
  for (const { id, limits, sharesCgroups } of members) {
    if (ids.has(id)) throw invalidArgument(`the task id ${quoted(id)} is a duplicate within the group.`);
    if (sharesCgroups !== members[0]?.sharesCgroups)
      throw invalidArgument('the tasks of a group must agree on shareCgroups.');
    if (sharesCgroups && Object.keys(limits).length > 0)
      throw invalidArgument(`task ${quoted(id)} has limits, so the group needs shareCgroups: false.`);
    ids.add(id);
  }
  if (members.length === 0) throw invalidArgument('a group needs at least one task.');
  return members;
}

function checkExecutor({ tasks }: Books, pool: AcceptedOffers, info: ExecutorInfo, sharesCgroups: boolean) {
  checkOptionNames(info, ['id', 'name', 'resources'], 'the fields of an executor');
  const { id } = info;
  checkId(id, 'executor');
  const refuse = (fault: string) => invalidArgument(`executor ${quoted(id)} ${fault}.`);
  const name = optionalText(info.name, "an executor's name") ?? id;
  const resources = resourcesFor(pool.role, info.resources);
  if (resources.amount('cpus') < 0.01 || resources.amount('mem') < LEAST_MEMORY || !resources.amount('disk'))
    throw refuse(`needs at least 0.01 cpus, ${LEAST_MEMORY} MB of mem and some disk of its own`);
  const namesake = tasks.find(pool.frameworkId, id);
  if (namesake && namesake.group === undefined) throw refuse('has a duplicate id: a task has it');
  const existing = tasks.findExecutor(pool.frameworkId, id);
  if (existing?.ending) throw refuse('is ending. Choose another id');
  if (existing && (existing.role !== pool.role || !resources.equals(Resources.of(existing.resources))))
    throw refuse('is running with another role or other resources. Give the same, or choose another id');
  if (existing && existing.sharesCgroups !== sharesCgroups)
    throw refuse('has tasks with another shareCgroups');
  return { id, name, resources, existing };
}

/** GPUs are the group's. So are CPUs and memory, unless the task has cgroups of its own. */
function nestedConfig({ config, sharesCgroups }: CheckedTask): LaunchConfig {
  const { gpus: _, ...limits } = config.limits ?? {};
  return { ...config, limits, ...(sharesCgroups ? { requests: {} } : { shareCgroups: false }) };
}

function memoryCeilingOf({ resources, limits }: CheckedTask): number | null {
  const ceiling = limits.mem ?? resources.amount('mem');
  return ceiling === UNLIMITED ? null : ceiling && Math.max(ceiling, LEAST_MEMORY);
}

/** The group's container has to leave room for the limits of its tasks. */
function allotmentOf(
  { tasks }: Books,
  executor: ExecutorRecord,
): Pick<ExecutorLaunch, 'requests' | 'limits'> {
  const resources = tasks.resourcesIn(executor);
  if (!executor.hasLimits) return toContainerResources(resources);
  const ceiling = tasks
    .liveIn(executor)
    .reduce(
      (total, task) => total + (task.memoryCeiling ?? UNLIMITED),
      Resources.of(executor.resources).amount('mem'),
    );
  const mem = ceiling > 2 ** 32 ? UNLIMITED : Math.max(ceiling, resources.amount('mem'));
  return toContainerResources(resources, { cpus: UNLIMITED, mem });
}

export function launchGroup(
  books: Books,
  pool: AcceptedOffers,
  info: ExecutorInfo,
  infos: readonly TaskInfo[],
): void {
  const { context, tasks } = books;
  const members = checkMembers(books, pool, infos);
  const sharesCgroups = members.every((task) => task.sharesCgroups);
  const { id, name, resources, existing } = checkExecutor(books, pool, info, sharesCgroups);
  const { enforcesReadOnly } = context.settings;
  const placed = members.map((task) => ({
    task,
    volumes: placeVolumes([task.resources, resources], enforcesReadOnly),
  }));
  const parts = members.map((task) => task.resources);
  pool.require([...parts, existing ? Resources.none : resources]);
  // Their sum has to fit one container.
  toContainerResources(sum([...parts, existing ? tasks.resourcesIn(existing) : resources]));

  const executor = existing ?? {
    frameworkId: pool.frameworkId,
    id,
    name,
    role: pool.role,
    containerId: containerIdFrom(context.newId()),
    resources: [...books.volumes.asCreated(resources)],
    keptGpus: [],
    sharesCgroups,
    hasLimits: false,
    ending: false,
  };
  executor.hasLimits ||= members.some(({ limits }) => Object.keys(limits).length > 0);
  if (existing) tasks.saveExecutor(executor);
  else {
    pool.use(resources);
    tasks.addExecutor(executor);
  }
  const group = context.newId();
  const launches = placed.map(({ task, volumes }) => {
    const containerId = containerIdFrom(context.newId(), executor.containerId);
    addTask(books, pool, task, {
      executorId: id,
      containerId,
      volumes,
      group,
      memoryCeiling: memoryCeilingOf(task),
    });
    return { containerId, config: nestedConfig(task), volumes };
  });
  const container = { containerId: executor.containerId, isNew: !existing, user: pool.framework.user };
  context.emit({
    type: 'launch',
    executor: definedOnly({ ...container, ...allotmentOf(books, executor) }),
    tasks: launches,
  });
}
