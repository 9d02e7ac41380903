// A framework with one task.
import { randomUUID } from 'node:crypto';
import type { AgentClient } from '../../agent/client.js';
import type { StatusData } from '../../agent/scheduler/events.js';
import { isTerminal } from '../../broker/events.js';
import { defer, ignore } from '../../common/promises.js';
import { Resources } from '../../resources/resources.js';
import { type Claim, requireVolumes } from './claim.js';
import { labelOf, Queue } from './queue.js';
import { isAgentAway, type OfferJson, type StatusJson, Subscription } from './subscription.js';
import type { TaskPlan } from './task.js';
import { TaskOutput } from './task-output.js';

/** A filter blocks only offers that are no larger than the refused one, so it can last. */
const REFUSE_SECONDS = 3600;
/** A command that starts sooner has not waited. */
const SILENCE_MS = 500;
/** The time that each command ahead of us gets to take an offer that we left to it. */
const TURN_MS = 50;

export interface Order {
  readonly client: AgentClient;
  readonly claim: Claim;
  readonly plan: TaskPlan;
  readonly user?: string;
  say(news: string): void;
}

/** The task's last update. */
export interface TaskOutcome extends StatusData, Pick<StatusJson, 'state' | 'message'> {
  /** When the agent said that it was running, or else when its launch was asked for. */
  readonly startedAt: string;
  readonly host: string;
  /** The agent restarted while it ran. */
  readonly interrupted: boolean;
  /** Why some of its output was lost. */
  readonly outputFailure?: string;
}

interface Attempt {
  readonly id: string;
  readonly output: TaskOutput;
  readonly host: string;
  startedAtMs: number;
  /** The broker has sent an update of it. */
  isKnown?: boolean;
  hasRun?: boolean;
  interrupted?: boolean;
}

const dataOf = ({ data }: StatusJson): StatusData =>
  data ? JSON.parse(Buffer.from(data, 'base64').toString()) : {};

function unlessAway(error: unknown): undefined {
  if (!isAgentAway(error)) throw error;
}

export class Submission {
  readonly #order: Order;
  readonly #subscription: Subscription;
  readonly #queue: Queue;
  readonly #began = performance.now();
  #attempt: Attempt | undefined;
  #hasWaited = false;
  #isKilled = false;
  readonly #killed = defer<void>();

  constructor(order: Order) {
    this.#order = order;
    this.#subscription = new Subscription(order.client, order.say);
    this.#queue = new Queue(order.client, order.claim);
  }

  get isWaiting(): boolean {
    return this.#attempt === undefined;
  }

  /** Resolves when the task has ended, and its output has been passed on. */
  async run(): Promise<TaskOutcome> {
    const announcement = setTimeout(() => this.#announceWait(), SILENCE_MS);
    try {
      for await (const event of this.#subscription.events(() => this.#describe())) {
        if (event.type === 'SUBSCRIBED') await this.#catchUp();
        if (event.type === 'OFFERS') for (const offer of event.offers.offers) await this.#answer(offer);
        const outcome = event.type === 'UPDATE' && (await this.#take(event.update.status));
        if (outcome) return outcome;
      }
      throw new Error('the subscription ended');
    } finally {
      clearTimeout(announcement);
      await this.#attempt?.output.close(this.#killed.promise);
    }
  }

  /** SIGTERM, then SIGKILL. If the agent is away, that happens when it is back. */
  async kill(): Promise<void> {
    this.#isKilled = true;
    this.#killed.resolve();
    if (this.#attempt) await this.#subscription.send('KILL', { task_id: { value: this.#attempt.id } });
  }

  /** For just before this process exits. Closing the stream then removes the framework, and kills its task. */
  async abandon(): Promise<void> {
    const attempt = this.#attempt;
    if (!attempt) return;
    attempt.output.unlink();
    const kill_policy = { grace_period: { nanoseconds: 0 } };
    await this.#subscription.send('KILL', { task_id: { value: attempt.id }, kill_policy }).catch(ignore);
  }

  /** For just before this process stops. An offer that it could not answer would keep the machine from everyone. */
  leaveQueue(): Promise<void> {
    return this.#subscription.leaveIf(() => this.isWaiting);
  }

  /** With no `failover_timeout`, the task is killed as soon as this process is. A restart of the agent spares it. */
  #describe() {
    const { claim, user = '' } = this.#order;
    const capabilities = ['SHARED_RESOURCES', 'GPU_RESOURCES'].map((type) => ({ type }));
    const labels = { labels: [labelOf(claim)] };
    return {
      framework_info: { name: 'isometer submit', user, role: claim.role, capabilities, labels },
      suppressed_roles: this.isWaiting ? [] : [claim.role],
    };
  }

  async #revive(): Promise<void> {
    if (this.isWaiting) await this.#subscription.send('REVIVE');
  }

  #announceWait(): void {
    const { claim, say } = this.#order;
    this.#hasWaited = this.isWaiting;
    if (this.#hasWaited) say(`waiting for ${claim.resources} in role ${claim.role}`);
  }

  /** A call that was made as the agent went may or may not have reached it. */
  async #catchUp(): Promise<void> {
    if (!this.#attempt) return;
    this.#attempt.interrupted = true;
    await this.#reconcile(this.#attempt);
    if (this.#isKilled) await this.kill();
  }

  async #reconcile({ id }: Attempt): Promise<void> {
    await this.#subscription.send('RECONCILE', { tasks: [{ task_id: { value: id } }] });
  }

  async #answer(offer: OfferJson): Promise<void> {
    const offered = Resources.fromJson(offer.resources).without('allocationRole');
    const share = this.isWaiting ? offered.find(this.#order.claim.resources) : undefined;
    const ownId = this.#subscription.frameworkId ?? '';
    const ahead = share && (await this.#queue.countAhead(ownId, offered).catch(unlessAway));
    if (share && ahead === 0) return this.#launch(offer, share);
    await this.#subscription.send('DECLINE', {
      offer_ids: [offer.id],
      filters: { refuse_seconds: REFUSE_SECONDS },
    });
    if (!share && this.isWaiting)
      await requireVolumes(this.#order.client, this.#order.claim).catch(unlessAway);
    if (ahead) setTimeout(() => this.#revive().catch(ignore), ahead * TURN_MS).unref();
  }

  async #launch(offer: OfferJson, share: Resources): Promise<void> {
    const { client, plan, say } = this.#order;
    if (this.#hasWaited) say(`starting after ${((performance.now() - this.#began) / 1000).toFixed(1)} s`);
    this.#hasWaited = false;
    const attempt = {
      id: `submit-${randomUUID().slice(0, 8)}`,
      output: new TaskOutput(client.socket),
      host: offer.hostname,
      startedAtMs: Date.now(),
    };
    this.#attempt = attempt;
    const task = plan.toJson(attempt.id, offer.agent_id, share, attempt.output);
    await this.#subscription.send('SUPPRESS');
    const isAccepted = await this.#subscription.send('ACCEPT', {
      offer_ids: [offer.id],
      operations: [{ type: 'LAUNCH', launch: { task_infos: [task] } }],
      filters: { refuse_seconds: 0 },
    });
    if (!isAccepted) {
      // The task may yet start, so it is launched again only if the broker says that it has none.
      await this.#subscription.send('DECLINE', { offer_ids: [offer.id], filters: { refuse_seconds: 0 } });
      await this.#reconcile(attempt);
    }
    // A KILL that came before the ACCEPT found no task.
    if (this.#isKilled) await this.kill();
  }

  async #take(status: StatusJson): Promise<TaskOutcome | undefined> {
    const { task_id, agent_id, uuid, state, reason, message } = status;
    const attempt = this.#attempt;
    const data = dataOf(status);
    // The update that an answer to RECONCILE repeats is on its way, and says more.
    const isNews = task_id.value === attempt?.id && (reason !== 'REASON_RECONCILIATION' || !data.sandbox);
    if (attempt && isNews && isTerminal(state)) {
      await attempt.output.close(this.#killed.promise);
      if (this.#isKilled || !this.#deservesAnother(attempt, status)) {
        const { interrupted = false, output, host, startedAtMs } = attempt;
        return {
          ...data,
          state,
          message,
          startedAt: new Date(startedAtMs).toISOString(),
          host,
          interrupted,
          outputFailure: output.failure,
        };
      }
      this.#attempt = undefined;
      await this.#revive();
    } else if (attempt && isNews) {
      attempt.isKnown = true;
      if (state === 'TASK_RUNNING' && !attempt.hasRun) attempt.startedAtMs = 1000 * status.timestamp;
      attempt.hasRun ||= state === 'TASK_RUNNING';
      if (attempt.hasRun) attempt.output.unlink();
    }
    // If this fails, as when the agent's disk is full, the update comes again. That is no reason to end the command.
    if (uuid) await this.#subscription.send('ACKNOWLEDGE', { agent_id, task_id, uuid }).catch(ignore);
    return undefined;
  }

  /** Only if the command has certainly not run. */
  #deservesAnother({ isKnown, hasRun }: Attempt, { reason }: StatusJson): boolean {
    if (reason === 'REASON_INVALID_OFFERS') return true;
    if (reason === 'REASON_RECONCILIATION') return !isKnown;
    return reason === 'REASON_SLAVE_RESTARTED' && !hasRun;
  }
}
