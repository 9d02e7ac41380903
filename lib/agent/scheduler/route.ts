import * as z from 'zod/mini';
import type { AgentContext } from '../feature.js';
import { HttpError, type Route, send } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';
import { unknownCall } from '../mesos/operator-api.js';
import { CALLS } from './calls.js';
import { ID } from './shapes.js';
import type { Subscriptions } from './subscriptions.js';

const ENVELOPE = z.looseObject({ type: z.string(), framework_id: z.optional(ID) });

/** Mesos has these, and the broker does not. */
const LACKING =
  `UNKNOWN ACKNOWLEDGE_OPERATION_STATUS RECONCILE_OPERATIONS UPDATE_FRAMEWORK ACCEPT_INVERSE_OFFERS
  DECLINE_INVERSE_OFFERS`.split(/\s+/);

export function schedulerRoute(context: AgentContext, subscriptions: Subscriptions): Route {
  return {
    method: 'POST',
    path: '/api/v1/scheduler',
    access: 'control',
    async handle(exchange) {
      const body = checkShape(ENVELOPE, await context.readJson(exchange), 'call');
      const { type, framework_id } = body;
      if (type === 'SUBSCRIBE') return subscriptions.open(exchange, framework_id, body.subscribe);
      const call = CALLS.get(type);
      if (!call) throw unknownCall(type, ['SUBSCRIBE', ...CALLS.keys()], LACKING);
      if (framework_id === undefined) throw new HttpError(400, 'call.framework_id is required.');
      const field = type.toLowerCase();
      const act = call(body[field], field);
      await act(subscriptions.callerOf(exchange, framework_id), context.config);
      send(exchange.response, 202);
    },
  };
}
