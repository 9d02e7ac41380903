// From the operations of an ACCEPT to the broker's. A missing field is 400. Any other fault is told on the stream.
import * as z from 'zod/mini';
import type { Operation, TaskInfo } from '../../broker/calls.js';
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { DEFAULT_EVENTS } from '../../perf/index.js';
import { Resources } from '../../resources/resources.js';
import type { AgentConfig } from '../config/core-options.js';
import { HttpError } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';
import { COMMAND, CONTAINER, toCommand } from '../mesos/launch-request.js';
import { DURATION, ID, KILL_POLICY, LABELS, listOf, NUMBER, TEXT } from './shapes.js';

const ANYTHING = z.optional(z.unknown());
const LACKING = ['GROW_VOLUME', 'SHRINK_VOLUME', 'CREATE_DISK', 'DESTROY_DISK', 'UNKNOWN'];
/** Often enough to see a peak, and seldom enough that the agent stays small beside its tasks. */
const SAMPLE_INTERVAL = '50ms';

/** Not Mesos's. It has a task run, and measured, as by `isometer run`. */
const AS_RUN = z.object({
  cwd: TEXT,
  stdout_fifo: TEXT,
  stderr_fifo: TEXT,
  events: z.optional(z.array(z.string())),
});

const TASK = z.object({
  name: z.string(),
  task_id: ID,
  agent_id: ID,
  resources: ANYTHING,
  command: ANYTHING,
  container: ANYTHING,
  executor: ANYTHING,
  health_check: ANYTHING,
  check: ANYTHING,
  limits: z.optional(z.record(z.string(), z.object({ value: NUMBER }))),
  kill_policy: KILL_POLICY,
  max_completion_time: z.optional(DURATION),
  labels: LABELS,
  isometer: z.optional(AS_RUN),
});

const EXECUTOR = z.object({
  executor_id: ID,
  framework_id: z.optional(ID),
  type: TEXT,
  name: TEXT,
  command: ANYTHING,
  resources: ANYTHING,
});

export const OPERATION = z.looseObject({ type: z.string(), id: z.optional(ID) });
const OF_RESOURCES = z.object({ resources: ANYTHING });
const OF_VOLUMES = z.object({ volumes: ANYTHING });
const LAUNCH = z.object({ task_infos: listOf(TASK) });
const LAUNCH_GROUP = z.object({ executor: EXECUTOR, task_group: z.object({ tasks: listOf(TASK) }) });

export interface OperationContext {
  readonly frameworkId: string;
  readonly config: AgentConfig;
}

/** What `read` gives, or else `stand` with the reason. */
function orFault<T>(stand: NoInfer<T>, read: () => T): T & { fault?: string } {
  try {
    return { ...read(), fault: undefined };
  } catch (error) {
    if (error instanceof IsometerError || error instanceof HttpError)
      return { ...stand, fault: error.message };
    throw error;
  }
}

function asRun(given: z.infer<typeof AS_RUN>, { isolation }: AgentConfig): TaskInfo['launchOptions'] {
  const counts = isolation?.includes('cgroups/perf_event') ?? true;
  const { cwd, stdout_fifo: stdout, stderr_fifo: stderr, events = counts ? DEFAULT_EVENTS : [] } = given;
  return { cwd, fifos: { stdout, stderr }, events, interval: SAMPLE_INTERVAL };
}

function toTask(task: z.infer<typeof TASK>, { config }: OperationContext): TaskInfo {
  const id = task.task_id;
  return orFault<TaskInfo>({ id, command: [], resources: [] }, () => {
    const lacking = (['executor', 'health_check', 'check'] as const).find((name) => task[name] !== undefined);
    if (lacking) throw invalidArgument(`task.${lacking} is not supported. Give a command, and leave it out.`);
    const { argv0, ...command } = toCommand(checkShape(COMMAND, task.command, 'task.command'));
    const container = checkShape(CONTAINER, task.container, 'task.container');
    return {
      id,
      name: task.name,
      agentId: task.agent_id,
      ...command,
      shareCgroups: container?.linux_info?.share_cgroups,
      resources: Resources.fromJson(task.resources),
      limits: Object.fromEntries(Object.entries(task.limits ?? {}).map(([name, { value }]) => [name, value])),
      killGrace: task.kill_policy?.grace_period,
      maxCompletionTime: task.max_completion_time,
      labels: task.labels?.labels,
      launchOptions: { argv0, ...(task.isometer && asRun(task.isometer, config)) },
    };
  });
}

function toGroup(
  { executor, task_group }: z.infer<typeof LAUNCH_GROUP>,
  launcher: OperationContext,
): Operation {
  const { executor_id: id, name, type, command, framework_id = launcher.frameworkId } = executor;
  const { resources, fault } = orFault({ resources: Resources.none }, () => {
    if (type !== 'DEFAULT' || command !== undefined)
      throw invalidArgument("a group's executor must have the type DEFAULT, and no command.");
    if (framework_id !== launcher.frameworkId)
      throw invalidArgument("the executor's framework_id is not this framework's.");
    return { resources: Resources.fromJson(executor.resources) };
  });
  const tasks = task_group.tasks.map((task) => toTask(task, launcher));
  return { type: 'launchGroup', executor: { id, name, resources }, tasks, fault };
}

export function toOperation(
  operation: z.infer<typeof OPERATION>,
  where: string,
  launcher: OperationContext,
): Operation {
  const { type, id } = operation;
  const field = type.toLowerCase();
  const payload = <Shape>(schema: z.ZodMiniType<Shape>) =>
    checkShape(schema, operation[field], `${where}.${field}`);
  const withoutId = (launch: Operation): Operation =>
    id === undefined ? launch : { ...launch, fault: 'a launch cannot have an operation id. Leave it out.' };

  if (type === 'RESERVE' || type === 'UNRESERVE') {
    const { resources } = payload(OF_RESOURCES);
    const read = orFault({ resources: Resources.none }, () => ({ resources: Resources.fromJson(resources) }));
    return { type: type === 'RESERVE' ? 'reserve' : 'unreserve', id, ...read };
  }
  if (type === 'CREATE' || type === 'DESTROY') {
    const { volumes } = payload(OF_VOLUMES);
    const read = orFault({ volumes: Resources.none }, () => ({ volumes: Resources.fromJson(volumes) }));
    return { type: type === 'CREATE' ? 'create' : 'destroy', id, ...read };
  }
  if (type === 'LAUNCH')
    return withoutId({
      type: 'launch',
      tasks: payload(LAUNCH).task_infos.map((task) => toTask(task, launcher)),
    });
  if (type === 'LAUNCH_GROUP') return withoutId(toGroup(payload(LAUNCH_GROUP), launcher));
  throw new HttpError(
    LACKING.includes(type) ? 501 : 400,
    `${where}.type must be RESERVE, UNRESERVE, CREATE, DESTROY, LAUNCH or LAUNCH_GROUP.`,
  );
}
