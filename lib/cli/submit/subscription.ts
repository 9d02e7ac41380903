// A client of the scheduler API that subscribes again whenever its stream ends.
import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type AgentClient, hasStatus, PATIENCE_MS, RETRY_MS } from '../../agent/client.js';
import { readRecords } from '../../agent/scheduler/recordio.js';
import type { TaskReason, TaskState } from '../../broker/events.js';
import { codeOf, IsometerError, messageOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';

const PATH = '/api/v1/scheduler';

type Id = { value: string };

export interface OfferJson {
  id: Id;
  agent_id: Id;
  hostname: string;
  resources: unknown;
}

export interface StatusJson {
  task_id: Id;
  agent_id: Id;
  state: TaskState;
  /** In seconds since the epoch. */
  timestamp: number;
  reason?: TaskReason;
  message?: string;
  uuid?: string;
  data?: string;
}

export type SchedulerEvent =
  | { type: 'SUBSCRIBED'; subscribed: { framework_id: Id } }
  | { type: 'OFFERS'; offers: { offers: OfferJson[] } }
  | { type: 'UPDATE'; update: { status: StatusJson } }
  | { type: 'ERROR'; error: { message: string } }
  | { type: 'HEARTBEAT' | 'RESCIND' };

/** The agent is stopping, down or recovering. */
export const isAgentAway = (error: unknown): boolean =>
  ['AGENT_UNREACHABLE', 'ECONNRESET'].includes(codeOf(error) ?? '') || hasStatus(error, 503);

export class Subscription {
  frameworkId: string | undefined;
  readonly #client: AgentClient;
  readonly #say: (news: string) => void;
  #stream: IncomingMessage | undefined;
  #opening: Promise<IncomingMessage> | undefined;
  #left: IncomingMessage | undefined;

  constructor(client: AgentClient, say: (news: string) => void) {
    this.#client = client;
    this.#say = say;
  }

  /** `describe` gives the object of each SUBSCRIBE. Leaving the loop closes the stream. */
  async *events(describe: () => { framework_info: object }): AsyncGenerator<SchedulerEvent> {
    for (;;) {
      const stream = await this.#subscribe(describe);
      this.#stream = stream;
      try {
        for await (const event of readRecords(stream) as AsyncIterable<SchedulerEvent>) {
          if (stream === this.#left) break;
          if (event.type === 'SUBSCRIBED') this.frameworkId = event.subscribed.framework_id.value;
          if (event.type === 'ERROR')
            throw new IsometerError(
              'AGENT_REFUSED',
              `the agent ended the subscription: ${event.error.message}`,
            );
          yield event;
        }
      } catch (error) {
        if (!isAgentAway(error) && stream !== this.#left) throw error;
      } finally {
        this.#stream = undefined;
        stream.destroy();
      }
      if (stream !== this.#left) this.#say('lost the agent; waiting for it to come back');
      await sleep(RETRY_MS);
    }
  }

  /** False if the agent is away, or cannot store the call yet. SUBSCRIBED is the time to repeat what matters. */
  async send(type: string, payload?: object): Promise<boolean> {
    const stream = this.#stream;
    if (!stream) return false;
    const body = { type, framework_id: { value: this.frameworkId }, [type.toLowerCase()]: payload };
    try {
      await this.#client.request(PATH, body, { 'Mesos-Stream-Id': `${stream.headers['mesos-stream-id']}` });
      return true;
    } catch (error) {
      const isBusy = hasStatus(error, 429) || (error instanceof Error && codeOf(error.cause) === 'EAGAIN');
      if (isBusy) return sleep(RETRY_MS).then(() => this.send(type, payload));
      // 403 is from an agent that has restarted since the stream was opened.
      if (isAgentAway(error) || hasStatus(error, 403) || stream === this.#left) return false;
      throw error;
    }
  }

  /** Closes the stream, if `isFree` once it has opened. The next subscription is of a new framework. */
  async leaveIf(isFree: () => boolean): Promise<void> {
    const stream = await this.#opening?.catch(ignore);
    if (!isFree()) return;
    this.#left = stream?.destroy();
    this.frameworkId = undefined;
  }

  async #subscribe(describe: () => { framework_info: object }): Promise<IncomingMessage> {
    let deadline = performance.now() + PATIENCE_MS;
    for (;;) {
      const id = this.frameworkId && { value: this.frameworkId };
      const { framework_info, ...rest } = describe();
      const subscribe = { framework_info: { ...framework_info, id }, ...rest };
      try {
        this.#opening = this.#client.open(PATH, { type: 'SUBSCRIBE', framework_id: id, subscribe });
        return await this.#opening;
      } catch (error) {
        if (hasStatus(error, 429)) {
          this.#say('the agent has as many frameworks as --max-streams allows; waiting for one to end');
          deadline = performance.now() + PATIENCE_MS;
          await sleep(4 * RETRY_MS);
        } else if (!isAgentAway(error) || performance.now() > deadline) throw error;
        else if (hasStatus(error, 503)) this.#say(`${messageOf(error)}; waiting`);
        await sleep(RETRY_MS);
      }
    }
  }
}
