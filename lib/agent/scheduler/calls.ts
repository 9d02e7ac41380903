// The calls of a framework that has subscribed.
import * as z from 'zod/mini';
import type { Filters } from '../../broker/calls.js';
import type { Framework } from '../../broker/framework.js';
import { ignore } from '../../common/promises.js';
import type { AgentConfig } from '../config/core-options.js';
import { checkShape } from '../http/json-body.js';
import { OPERATION, toOperation } from './operations.js';
import { ID, KILL_POLICY, listOf, NUMBER } from './shapes.js';

/** It checks the call's object at once, since Mesos does that before it looks for the framework. */
type Call = (payload: unknown, name: string) => (framework: Framework, config: AgentConfig) => unknown;

const call =
  <Shape>(
    schema: z.ZodMiniType<Shape>,
    act: (framework: Framework, given: Shape, config: AgentConfig) => unknown,
  ): Call =>
  (payload, name) => {
    const given = checkShape(schema, payload, name);
    return (framework, config) => act(framework, given, config);
  };

const FILTERS = z.optional(z.object({ refuse_seconds: z.optional(NUMBER) }));
const ANSWER = { offer_ids: listOf(ID), filters: FILTERS };
const ROLES = z.optional(z.object({ roles: listOf(z.string()) }));

const UUID = z.pipe(
  z.string().check(z.regex(/^[\w+/-]{22}(==)?$/, 'must be the 16 bytes of the update, in base64')),
  z.transform((base64) =>
    Buffer.from(base64, 'base64')
      .toString('hex')
      .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
  ),
);

function toFilters(filters: z.infer<typeof FILTERS>): Filters {
  return filters?.refuse_seconds === undefined ? {} : { refuseFor: filters.refuse_seconds * 1000 };
}

export const CALLS: ReadonlyMap<string, Call> = new Map(
  Object.entries({
    ACCEPT: call(z.object({ ...ANSWER, operations: listOf(OPERATION) }), (framework, given, config) => {
      const operations = given.operations.map((operation, index) =>
        toOperation(operation, `accept.operations.${index}`, { frameworkId: framework.id, config }),
      );
      return framework.accept(given.offer_ids, operations, toFilters(given.filters));
    }),
    DECLINE: call(z.object(ANSWER), (framework, { offer_ids, filters }) =>
      framework.decline(offer_ids, toFilters(filters)),
    ),
    REVIVE: call(ROLES, (framework, given) => framework.revive(given?.roles)),
    SUPPRESS: call(ROLES, (framework, given) => framework.suppress(given?.roles)),
    KILL: call(z.object({ task_id: ID, kill_policy: KILL_POLICY }), (framework, { task_id, kill_policy }) =>
      framework.kill(task_id, { killGrace: kill_policy?.grace_period }),
    ),
    ACKNOWLEDGE: call(z.object({ agent_id: ID, task_id: ID, uuid: UUID }), (framework, { task_id, uuid }) =>
      framework.acknowledge({ taskId: task_id, uuid }),
    ),
    RECONCILE: call(z.object({ tasks: listOf(z.object({ task_id: ID })) }), (framework, { tasks }) =>
      framework.reconcile(tasks.map(({ task_id }) => task_id)),
    ),
    // The answer waits for the removal to be on disk, and not for the tasks to die.
    TEARDOWN: call(z.unknown(), (framework) => Promise.race([framework.teardown(), framework.wait()])),
    SHUTDOWN: call(z.object({ executor_id: ID, agent_id: ID }), (framework, { executor_id }) =>
      framework.shutdown(executor_id),
    ),
    MESSAGE: call(z.object({ agent_id: ID, executor_id: ID, data: z.string() }), ignore),
    REQUEST: call(z.object({}), ignore),
  }),
);
