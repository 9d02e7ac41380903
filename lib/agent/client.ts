// For commands that talk to a running agent.
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, IsometerError, messageOf } from '../common/errors.js';
import { LOCATION_OPTIONS } from './config/core-options.js';
import { locate, refuseIfForeign } from './config/locations.js';
import { resolveSettings } from './config/settings.js';

/** The flags `--socket`, `--work-dir` and `--config`. */
export interface AgentWhereabouts {
  socket?: string;
  workDir?: string;
  config?: string;
}

export const RETRY_MS = 200;
/** As long as the broker, by default, waits for a framework after a restart. */
export const PATIENCE_MS = 600_000;
/** How long an agent that was there gets to start again. */
const RESTART_MS = 10_000;

/** The agent went away with the request in hand, so it may or may not have carried it out. */
export class AgentLost extends IsometerError {
  constructor(socket: string, cause: unknown) {
    super('AGENT_UNREACHABLE', `the agent at ${socket} went away before it answered.`, { cause });
  }
}

function unreachable(socket: string, cause: unknown): IsometerError {
  if (['ECONNRESET', 'EPIPE'].includes(codeOf(cause) ?? '')) return new AgentLost(socket, cause);
  const advice =
    codeOf(cause) === 'EACCES'
      ? "Only the agent's own user may use it."
      : 'Start one with isometer agent, or give its --work-dir or --socket.';
  return new IsometerError(
    'AGENT_UNREACHABLE',
    `no agent answers at ${socket} (${codeOf(cause) ?? messageOf(cause)}). ${advice}`,
    { cause },
  );
}

export class AgentRefusal extends IsometerError {
  readonly status: number;

  constructor(status: number, body: string) {
    super('AGENT_REFUSED', `the agent answered ${status}: ${body.trim()}`);
    this.status = status;
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof AgentRefusal && error.status === status;

/** Repeats a read while the agent recovers or restarts. One that was never there is an error at once. */
export async function patiently<T>(read: () => Promise<T>, say: (news: string) => void): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  let heardAt = Number.NEGATIVE_INFINITY;
  for (; ; await sleep(RETRY_MS)) {
    try {
      return await read();
    } catch (error) {
      const isThere = hasStatus(error, 503) || error instanceof AgentLost;
      if (isThere && heardAt < 0) say(`waiting, since ${messageOf(error)}`);
      if (isThere) heardAt = performance.now();
      const mayReturn = isThere || codeOf(error) === 'AGENT_UNREACHABLE';
      if (!mayReturn || performance.now() > Math.min(deadline, heardAt + RESTART_MS)) throw error;
    }
  }
}

export class AgentClient {
  readonly socket: string;

  /** By the flags, variables, file and defaults by which the agent places its socket. */
  static async find(
    { socket, workDir, config }: AgentWhereabouts = {},
    env = process.env,
  ): Promise<AgentClient> {
    const sources = { flags: { socket, workDir, config }, env };
    const found = locate(await resolveSettings(LOCATION_OPTIONS, sources, { ignoreUnknown: true }), env);
    refuseIfForeign(found.socket);
    return new AgentClient(found.socket);
  }

  private constructor(socket: string) {
    this.socket = socket;
  }

  /** A GET, or with a body a POST of JSON. Resolves once the headers of a 2xx reply have come. */
  async open(path: string, body?: object, headers: Record<string, string> = {}): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = body
        ? { method: 'POST', headers: { 'Content-Type': 'application/json', ...headers } }
        : { headers };
      request({ socketPath: this.socket, path, agent: false, ...sent }, resolve)
        .on('error', (error) => reject(unreachable(this.socket, error)))
        .end(body && JSON.stringify(body));
    });
    const { statusCode = 0 } = response;
    if (statusCode < 300) return response;
    throw new AgentRefusal(statusCode, await this.#textOf(response));
  }

  /** As `open`, but resolves with the reply's JSON, or with nothing if it is empty. */
  async request(path: string, body?: object, headers?: Record<string, string>): Promise<unknown> {
    const reply = await this.#textOf(await this.open(path, body, headers));
    return reply === '' ? undefined : JSON.parse(reply);
  }

  /** The operator call `X_Y`. Resolves with the reply's `x_y`. */
  async call(type: string, payload?: object): Promise<unknown> {
    const field = type.toLowerCase();
    const reply = await this.request('/api/v1', { type, [field]: payload });
    return (reply as Record<string, unknown> | undefined)?.[field];
  }

  #textOf(response: IncomingMessage): Promise<string> {
    return text(response).catch((error) => {
      throw unreachable(this.socket, error);
    });
  }
}
