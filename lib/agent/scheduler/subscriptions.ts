import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import type { Broker } from '../../broker/broker.js';
import { CAPABILITIES, type FrameworkInfo } from '../../broker/calls.js';
import type { Framework } from '../../broker/framework.js';
import { codeOf, messageOf } from '../../common/errors.js';
import type { ReservationForm } from '../../resources/json-form.js';
import type { AgentContext } from '../feature.js';
import { type Exchange, HttpError, mayPass, requireAcceptsJson } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';
import type { Stream } from '../http/streams.js';
import { EventWriter, errorEvent } from './events.js';
import { toRecord } from './recordio.js';
import { ID, LABELS, listOf, NUMBER, TEXT } from './shapes.js';

const HEARTBEAT = toRecord({ type: 'HEARTBEAT' });

const SUBSCRIBE = z.object({
  framework_info: z.object({
    user: z.string(),
    name: z.string(),
    id: z.optional(ID),
    role: TEXT,
    roles: listOf(z.string()),
    failover_timeout: z.optional(NUMBER),
    capabilities: listOf(z.object({ type: TEXT })),
    principal: TEXT,
    checkpoint: z.optional(z.boolean()),
    hostname: TEXT,
    webui_url: TEXT,
    labels: LABELS,
  }),
  suppressed_roles: listOf(z.string()),
});

function toFrameworkInfo({ framework_info, suppressed_roles }: z.infer<typeof SUBSCRIBE>): FrameworkInfo {
  const { id, user, roles, failover_timeout = 0, capabilities, webui_url, labels, ...same } = framework_info;
  return {
    ...same,
    id: id || undefined,
    user: user || undefined,
    roles: roles.length > 0 ? roles : undefined,
    suppressedRoles: suppressed_roles,
    failoverTimeout: failover_timeout * 1000,
    // As in Mesos, one that is not known is ignored.
    capabilities: CAPABILITIES.filter((known) => capabilities.some(({ type }) => type === known)),
    webuiUrl: webui_url,
    labels: labels?.labels,
  };
}

/** Frameworks look for the words of a removal. */
const refusalOf = (error: unknown) =>
  codeOf(error) === 'FRAMEWORK_REMOVED' ? 'Framework has been removed' : messageOf(error);

const streamIdOf = ({ request }: Exchange) => request.headers['mesos-stream-id'];

/** Joins each framework to its stream, and tells whose a call is. */
export class Subscriptions {
  readonly #streamIds = new WeakMap<Framework, string>();
  readonly #context: AgentContext;
  readonly #broker: Broker;
  readonly #heartbeatMs: number;

  constructor(context: AgentContext, broker: Broker, heartbeatMs: number) {
    this.#context = context;
    this.#broker = broker;
    this.#heartbeatMs = heartbeatMs;
  }

  async open(exchange: Exchange, frameworkId: string | undefined, payload: unknown): Promise<void> {
    const call = checkShape(SUBSCRIBE, payload, 'subscribe');
    const info = toFrameworkInfo(call);
    const refines = call.framework_info.capabilities.some(({ type }) => type === 'RESERVATION_REFINEMENT');
    if (info.id !== (frameworkId || undefined))
      throw new HttpError(400, 'framework_id and subscribe.framework_info.id differ. Give both, or neither.');
    requireAcceptsJson(exchange.request);
    if (streamIdOf(exchange) !== undefined)
      throw new HttpError(
        400,
        'SUBSCRIBE must not have a Mesos-Stream-Id header. Its reply gives a new one.',
      );
    try {
      this.#broker.requireReady();
    } catch (error) {
      throw new HttpError(503, messageOf(error), { 'Retry-After': '1' });
    }
    const streamId = randomUUID();
    // First, so that a subscription over the limit of streams does not displace the one that it would replace.
    const stream = this.#context.openStream(exchange, {
      'Content-Type': 'application/json',
      'Mesos-Stream-Id': streamId,
    });
    try {
      const framework = await this.#broker.subscribe({ ...info, autoAcknowledge: false });
      this.#streamIds.set(framework, streamId);
      this.#context.log.info('framework subscribed', { id: framework.id, name: info.name });
      void this.#serve(framework, stream, refines ? 'reservations' : 'role');
    } catch (error) {
      // A framework gives up on an ERROR, so a fault that may pass gets the router's 503.
      if (codeOf(error) === 'CLOSED' || mayPass(error)) throw error;
      stream.write(toRecord(errorEvent(refusalOf(error))));
      stream.end();
    }
  }

  /** Only the holder of a framework's stream knows the stream's id. */
  callerOf(exchange: Exchange, frameworkId: string): Framework {
    const framework = this.#broker.subscriptionOf(frameworkId);
    if (!framework) throw new HttpError(400, 'Framework cannot be found. Subscribe first.');
    if (framework === 'disconnected')
      throw new HttpError(403, 'Framework is not subscribed. Subscribe again.');
    const streamId = streamIdOf(exchange);
    if (streamId === undefined)
      throw new HttpError(400, 'The Mesos-Stream-Id header is missing. Send the one that SUBSCRIBE gave.');
    if (streamId === this.#streamIds.get(framework)) return framework;
    throw new HttpError(400, "The Mesos-Stream-Id header is not that of this framework's subscription.");
  }

  async #serve(framework: Framework, stream: Stream, form: ReservationForm): Promise<void> {
    const { address, log } = this.#context;
    const writer = new EventWriter(framework, this.#broker.agentId, address, form);
    const heartbeats = setInterval(() => stream.write(HEARTBEAT), this.#heartbeatMs).unref();
    stream.closed
      .then(() => framework.disconnect())
      .catch((error) =>
        log.warn('cannot disconnect a framework', { id: framework.id, error: messageOf(error) }),
      );
    try {
      stream.write(toRecord(writer.subscribed(this.#heartbeatMs)));
      stream.write(HEARTBEAT);
      for await (const event of framework) {
        const json = writer.of(event);
        if (json) stream.write(toRecord(json));
      }
    } catch (error) {
      log.warn('cannot serve a framework', { id: framework.id, error: messageOf(error) });
    }
    clearInterval(heartbeats);
    stream.end();
    log.info('framework disconnected', { id: framework.id });
  }
}
