import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { Containerizer } from '../../lib/index.js';
import { eventually } from './machine.js';
import { CLI } from './node-process.js';

/** `a.b` as the API spells it. */
export const containerId = (id: string) =>
  id.split('.').reduce((parent, value) => ({ value, ...(parent && { parent }) }), undefined);

/** `{ cpus: 0.5, mem: 64 }` as the API spells it. */
export const scalars = (amounts: Record<string, number>) =>
  Object.entries(amounts).map(([name, value]) => ({ name, type: 'SCALAR', scalar: { value } }));

/** A real agent process, on a temporary work directory and a free port. */
export class TestAgent {
  readonly workDir = mkdtempSync(join(tmpdir(), 'isometer-agent-'));
  args: string[];
  env: Record<string, string>;
  child;
  /** Everything that its current process has printed. */
  output = '';
  /** These come from its `ready` line, so the port changes with a restart. */
  port: number;
  socket: string;
  url: string;
  #ended;

  constructor({ args = [], env = {} } = {}) {
    this.args = args;
    this.env = env;
    chmodSync(this.workDir, 0o755);
  }

  /** The entries of its log so far. */
  get log() {
    const lines = this.output.split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }

  /** Starts the process, and does not wait until it is ready. */
  spawn() {
    const [node, ...cli] = CLI;
    const args = [...cli, 'agent', '--work-dir', this.workDir, '--port', '0', ...this.args];
    this.output = '';
    this.child = spawn(node, args, {
      env: { ...process.env, ...this.env },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.child.stderr.setEncoding('utf8').on('data', (chunk) => {
      this.output += chunk;
    });
    this.#ended = once(this.child, 'close').then(([code, signal]) => ({ code, signal }));
  }

  async ready() {
    let ended = false;
    void this.#ended.then(() => {
      ended = true;
    });
    const { scheme, port, socket } = await eventually(() => {
      if (ended) throw new Error(`the agent ended: ${this.output}`);
      return this.log.find(({ message }) => message === 'ready');
    });
    Object.assign(this, { port, socket, url: `${scheme}://127.0.0.1:${port}` });
    return this;
  }

  start() {
    this.spawn();
    return this.ready();
  }

  /** Resolves with `{ code, signal }`. Its containers run on. */
  stop(signal = 'SIGTERM') {
    this.child.kill(signal);
    return this.#ended;
  }

  async restart(signal = 'SIGKILL') {
    await this.stop(signal);
    return this.start();
  }

  /**
   * Resolves with the response as soon as its headers come, for streams. It goes over the socket unless `tcp`.
   * A `body` that is neither text nor a Buffer is sent as JSON. Other options are those of `http.request`.
   */
  open(path: string, { tcp = false, body = undefined, headers = {}, ...options } = {}) {
    const isJson = typeof body === 'object' && !Buffer.isBuffer(body);
    const request = (tcp && this.url.startsWith('https') ? httpsRequest : httpRequest)({
      ...(tcp ? { host: '127.0.0.1', port: this.port } : { socketPath: this.socket }),
      path,
      method: body === undefined ? 'GET' : 'POST',
      headers: { ...(isJson && { 'Content-Type': 'application/json' }), ...headers },
      agent: false,
      ...options,
    });
    request.end(isJson ? JSON.stringify(body) : body);
    return new Promise((resolve, reject) => request.on('response', resolve).on('error', reject));
  }

  /** As `open`, but resolves with `{ status, headers, text, json }`. */
  async request(path: string, options = {}) {
    const response = await this.open(path, options);
    const { statusCode: status, headers } = response;
    const body = await text(response);
    const isJson = headers['content-type'] === 'application/json' && body !== '';
    return { status, headers, text: body, json: isJson ? JSON.parse(body) : undefined };
  }

  /** A call of the operator API. */
  call(type: string, payload = undefined, options = {}) {
    return this.request('/api/v1', { body: { type, [type.toLowerCase()]: payload }, ...options });
  }

  /** `command` is a line for the shell, or an argv. `more` is the rest of the call. It throws unless it gets 200. */
  async launch(id: string, command: string | string[], more = {}) {
    const info = Array.isArray(command)
      ? { shell: false, value: command[0], arguments: command }
      : { value: command };
    const reply = await this.call('LAUNCH_CONTAINER', {
      container_id: containerId(id),
      command: info,
      ...more,
    });
    if (reply.status !== 200) throw new Error(`launching ${id} gave ${reply.status}: ${reply.text}`);
  }

  /** Resolves with `wait_container`, or with nothing for an unknown id. */
  async wait(id: string) {
    return (await this.call('WAIT_CONTAINER', { container_id: containerId(id) })).json?.wait_container;
  }

  kill(id: string, signal = undefined) {
    return this.call('KILL_CONTAINER', { container_id: containerId(id), signal });
  }

  /** Ends the agent and all its containers, and removes its work directory. */
  async dispose() {
    if (this.child) await this.stop('SIGKILL');
    const heir = new Containerizer({ workDir: this.workDir });
    await Promise.allSettled((await heir.list()).map((id) => heir.destroy(id)));
    await heir.close();
    rmSync(this.workDir, { recursive: true, force: true });
  }
}

/** An agent for one test. To share one, use `new TestAgent().start()` in `beforeAll` and `dispose` in `afterAll`. */
export function startAgent(options = {}): Promise<TestAgent> {
  const agent = new TestAgent(options);
  onTestFinished(() => agent.dispose());
  return agent.start();
}
