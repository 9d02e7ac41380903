import * as z from 'zod/mini';
import { didYouMean } from '../../common/suggest.js';
import type { AgentContext, OperatorCall } from '../feature.js';
import { HttpError, type Route, requireAcceptsJson, send, sendJson } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';

/** What Mesos's agent and master take at this path. One that we lack is 501, and any other name is a mistake. */
const MESOS_CALLS =
  `UNKNOWN GET_HEALTH GET_FLAGS GET_VERSION GET_METRICS GET_LOGGING_LEVEL SET_LOGGING_LEVEL LIST_FILES
  READ_FILE GET_STATE GET_FRAMEWORKS GET_EXECUTORS GET_OPERATIONS GET_TASKS GET_AGENT GET_RESOURCE_PROVIDERS
  LAUNCH_NESTED_CONTAINER WAIT_NESTED_CONTAINER KILL_NESTED_CONTAINER REMOVE_NESTED_CONTAINER
  LAUNCH_NESTED_CONTAINER_SESSION ATTACH_CONTAINER_INPUT ATTACH_CONTAINER_OUTPUT ADD_RESOURCE_PROVIDER_CONFIG
  UPDATE_RESOURCE_PROVIDER_CONFIG REMOVE_RESOURCE_PROVIDER_CONFIG MARK_RESOURCE_PROVIDER_GONE PRUNE_IMAGES GET_AGENTS
  GET_ROLES GET_WEIGHTS UPDATE_WEIGHTS GET_MASTER SUBSCRIBE RESERVE_RESOURCES UNRESERVE_RESOURCES CREATE_VOLUMES
  DESTROY_VOLUMES GROW_VOLUME SHRINK_VOLUME GET_MAINTENANCE_STATUS GET_MAINTENANCE_SCHEDULE
  UPDATE_MAINTENANCE_SCHEDULE START_MAINTENANCE STOP_MAINTENANCE DRAIN_AGENT DEACTIVATE_AGENT REACTIVATE_AGENT
  GET_QUOTA UPDATE_QUOTA SET_QUOTA REMOVE_QUOTA TEARDOWN MARK_AGENT_GONE`.split(/\s+/);

const CALL = z.looseObject({ type: z.string() });

export function unknownCall(type: string, known: readonly string[], inMesos: readonly string[]): HttpError {
  const choices = ` The calls are: ${known.join(', ')}.`;
  if (inMesos.includes(type)) return new HttpError(501, `The call ${type} is not implemented.${choices}`);
  const typed = type.slice(0, 64);
  return new HttpError(
    400,
    `Unknown call type ${JSON.stringify(typed)}.${didYouMean(typed, known) || choices}`,
  );
}

export function operatorRoute(context: AgentContext, calls: ReadonlyMap<string, OperatorCall>): Route {
  return {
    method: 'POST',
    path: '/api/v1',
    access: 'read',
    async handle(exchange) {
      const body = checkShape(CALL, await context.readJson(exchange), 'call');
      const { type } = body;
      requireAcceptsJson(exchange.request);
      const call = calls.get(type);
      if (!call) throw unknownCall(type, [...calls.keys()], MESOS_CALLS);
      exchange.demand(call.access);
      const field = type.toLowerCase();
      const { status = 200, result } =
        (await call.handle(body[field], { ...exchange, access: call.access })) ?? {};
      if (result) sendJson(exchange.response, { type, [field]: result }, status);
      else send(exchange.response, status);
    },
  };
}
