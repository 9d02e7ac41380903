// One life of a process that the crash test kills. Each kind takes the same calls, and reports through `hear`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

/** The call got no answer, so it may or may not have taken effect. */
export class Died extends Error {}

class Victim {
  /** What it printed that was not a message of its protocol. */
  noise = '';

  start(args, stdio) {
    // Extra certificates would triple the time that Node takes to start.
    const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
    this.child = spawn(process.execPath, args, { stdio, env });
    this.closed = once(this.child, 'close');
    this.ready = new Promise((resolve) => {
      this.becameReady = () => resolve(true);
      this.closed.then(() => resolve(false));
    });
  }
}

/** serve.js, with a Containerizer or a Broker. */
class Library extends Victim {
  #replies = new Map();
  #calls = 0;
  #hasDied = false;

  constructor({ programs, ...setup }, hear) {
    super();
    this.start([...programs.library, JSON.stringify(setup)], 'pipe');
    this.child.stdin.on('error', () => {});
    this.child.stderr.on('data', (chunk) => {
      this.noise += chunk;
    });
    createInterface({ input: this.child.stdout }).on('line', (line) => {
      const message = JSON.parse(line);
      const reply = this.#replies.get(message.number);
      this.#replies.delete(message.number);
      if (message.ready) this.becameReady();
      else if (!reply) hear(message);
      else if (message.error) reply.reject(new Error(message.error));
      else reply.resolve(message.value);
    });
    this.closed.then(() => {
      this.#hasDied = true;
      for (const { reject } of this.#replies.values()) reject(new Died());
    });
  }

  call(call, ...args) {
    if (this.#hasDied) return Promise.reject(new Died());
    const number = this.#calls++;
    this.child.stdin.write(`${JSON.stringify({ number, call, args })}\n`);
    return new Promise((resolve, reject) => this.#replies.set(number, { resolve, reject }));
  }

  async stop() {
    await this.call('close');
    this.child.stdin.end();
  }
}

const toContainerId = (id) => id.split('.').reduce((parent, value) => ({ value, parent }), undefined);
const fromContainerId = ({ value, parent }) => (parent ? `${fromContainerId(parent)}.${value}` : value);

function fromWaitStatus(status) {
  if (status === undefined) return null;
  const signal = Object.entries(constants.signals).find(([, number]) => number === (status & 0x7f));
  return signal?.[0] ?? status >> 8;
}

/** `isometer agent`, through its operator API. */
class AgentProcess extends Victim {
  #connections = new Agent({ keepAlive: true });
  #socketPath;
  #hear;

  constructor({ programs, workDir, limited }, hear) {
    super();
    this.#hear = hear;
    const flags = [
      '--work-dir',
      workDir,
      '--port',
      '0',
      '--watch-cgroups',
      'none',
      '--gc-disk-headroom',
      '0',
    ];
    if (!limited) flags.push('--isolation', 'posix/cpu,posix/mem');
    this.start([...programs.agent, ...flags], ['ignore', 'ignore', 'pipe']);
    createInterface({ input: this.child.stderr }).on('line', (line) => {
      const entry = line.startsWith('{') && JSON.parse(line);
      if (!entry) this.noise += `${line}\n`;
      else if (entry.level === 'error' || entry.warning) hear({ warning: line });
      else if (entry.message === 'removed an old sandbox') hear({ collected: entry.id });
      if (entry.message !== 'ready') return;
      this.#socketPath = entry.socket;
      this.becameReady();
    });
    this.closed.then(() => this.#connections.destroy());
  }

  async call(call, id, command) {
    const container_id = id && toContainerId(id);
    if (call === 'survey') {
      const { containers = [] } = await this.#post('GET_CONTAINERS', {
        show_standalone: true,
        show_nested: true,
      });
      return { running: containers.map((each) => fromContainerId(each.container_id)), damaged: [] };
    }
    if (call === 'launch') {
      const info = { shell: false, value: command[0], arguments: command };
      return this.#post('LAUNCH_CONTAINER', { container_id, command: info }).then(() => true);
    }
    if (call === 'remove') return this.#post('REMOVE_CONTAINER', { container_id });
    if (call === 'destroy') await this.#post('KILL_CONTAINER', { container_id });
    const ending = await this.#post('WAIT_CONTAINER', { container_id });
    if (ending) this.#hear({ ended: id, status: fromWaitStatus(ending.exit_status) });
  }

  stop() {
    this.child.kill('SIGTERM');
  }

  /** Gives nothing for an unknown container. */
  async #post(type, payload) {
    const field = type.toLowerCase();
    const headers = { 'Content-Type': 'application/json' };
    const options = {
      socketPath: this.#socketPath,
      agent: this.#connections,
      path: '/api/v1',
      method: 'POST',
    };
    const [status, body] = await new Promise((resolve, reject) => {
      request({ ...options, headers }, (response) =>
        text(response).then((all) => resolve([response.statusCode, all]), reject),
      )
        .on('error', reject)
        .end(JSON.stringify({ type, [field]: payload }));
    }).catch(() => Promise.reject(new Died()));
    if (status === 404) return undefined;
    if (status === 200) return body ? JSON.parse(body)[field] : {};
    // Only a 503 says to try again.
    throw Object.assign(new Error(`${type} gave ${status}: ${body}`), { isFinal: status !== 503 });
  }
}

export const startVictim = (setup, hear) =>
  new (setup.victim === 'agent' ? AgentProcess : Library)(setup, hear);
