// A framework that shares no code with the broker. @dcos/recordio reads its stream.
import recordio from '@dcos/recordio';
import { expect, onTestFinished } from 'vitest';
import { scalars, type TestAgent } from '../../support/agent.js';
import { eventually } from '../../support/machine.js';
import { has } from '../../support/needs.js';

export const PATH = '/api/v1/scheduler';
export const HOST = { cpus: 4, mem: 1024, disk: 100 };
export const hasCgroups = has('cgroup:memory') && has('cgroup:cpu');
export const AGENT_ARGS = [
  '--resources=cpus:4;mem:1024;disk:100;gpus:0;ports:[31000-31009]',
  '--allocation_interval=50ms',
  ...(hasCgroups ? [] : ['--isolation=posix/cpu,posix/mem']),
];

export const reservedDisk = (role: string, disk: number) => ({
  ...scalars({ disk })[0],
  role,
  reservation: {},
});

export const volumeOf = (role: string, id: string, { size = 10, path = id, shared = false } = {}) => ({
  ...reservedDisk(role, size),
  disk: { persistence: { id }, volume: { container_path: path, mode: 'RW' } },
  ...(shared && { shared: {} }),
});

export const launch = (...task_infos) => ({ type: 'LAUNCH', launch: { task_infos } });

export const subscribeCall = (info = {}, more = {}) => ({
  type: 'SUBSCRIBE',
  framework_id: info.id,
  subscribe: { framework_info: { user: '', name: 'test', ...info }, ...more },
});

/** The scalars of some offers, added up. */
export function amountsIn(offers) {
  const amounts = {};
  for (const { name, scalar } of offers.flatMap(({ resources }) => resources))
    if (scalar) amounts[name] = (amounts[name] ?? 0) + scalar.value;
  return amounts;
}

export class TestFramework {
  /** Every event so far, and those that `next` has not given yet. */
  readonly all = [];
  readonly unread = [];
  /** The stream as it came. */
  readonly chunks: string[] = [];
  /** Offers that it has neither answered nor lost. */
  offers = [];
  isClosed = false;
  id;
  agentId;
  response;
  #agent: TestAgent;

  static async open(agent: TestAgent, info = {}, more = {}) {
    const framework = new TestFramework();
    const response = await agent.open(PATH, { body: subscribeCall(info, more) });
    expect(response.statusCode).toBe(200);
    framework.#agent = agent;
    framework.response = response;
    let rest = '';
    // setEncoding would join the chunks that came with the head.
    response.on('data', (bytes) => {
      const chunk = bytes.toString();
      framework.chunks.push(chunk);
      const [records, left] = recordio.read(rest + chunk);
      rest = left;
      for (const record of records) framework.#receive(JSON.parse(record));
    });
    response.on('error', () => {}).on('close', () => Object.assign(framework, { isClosed: true }));
    onTestFinished(() => framework.close());
    return framework;
  }

  /** `capabilities` are names. */
  static async subscribe(agent: TestAgent, { capabilities = [], ...info } = {}, more = {}) {
    const types = capabilities.map((type) => ({ type }));
    const framework = await TestFramework.open(agent, { ...info, capabilities: types }, more);
    framework.id = (await framework.next('SUBSCRIBED')).framework_id;
    return framework;
  }

  get streamId(): string {
    return this.response.headers['mesos-stream-id'];
  }

  #receive(event) {
    this.all.push(event);
    this.unread.push(event);
    this.offers.push(...(event.offers?.offers ?? []));
    this.agentId ??= this.offers[0]?.agent_id;
    this.offers = this.offers.filter(({ id }) => id.value !== event.rescind?.offer_id.value);
  }

  /** The object of the first unread event of this type that matches. */
  async next(type: string, matches = (_) => true) {
    const field = type.toLowerCase();
    const event = await eventually(() =>
      this.unread.find((each) => each.type === type && matches(each[field])),
    );
    this.unread.splice(this.unread.indexOf(event), 1);
    return event[field];
  }

  async update(taskId: string) {
    return (await this.next('UPDATE', ({ status }) => status.task_id.value === taskId)).status;
  }

  /** Acknowledges a task's updates up to the first that is in this state, or is a last one. */
  async until(taskId: string, state: string) {
    for (;;) {
      const status = await this.update(taskId);
      await this.acknowledge(status);
      if (status.state !== state && /STAGING|STARTING|RUNNING|KILLING/.test(status.state)) continue;
      expect(status.state, status.message).toBe(state);
      return status;
    }
  }

  /** Waits until its offers hold at least these amounts. */
  async offered(wanted = HOST) {
    await eventually(() =>
      Object.entries(wanted).every(([name, least]) => amountsIn(this.offers)[name] >= least),
    );
    return this.offers;
  }

  post(type: string, payload = undefined, headers = { 'Mesos-Stream-Id': this.streamId }) {
    const body = { type, framework_id: this.id, [type.toLowerCase()]: payload };
    return this.#agent.request(PATH, { body, headers });
  }

  async call(type: string, payload = undefined) {
    const { status, text } = await this.post(type, payload);
    expect({ status, text }).toEqual({ status: 202, text: '' });
  }

  /** With all the offers that it has. */
  accept(operations, refuse_seconds = 0) {
    const offer_ids = this.offers.splice(0).map(({ id }) => id);
    return this.call('ACCEPT', { offer_ids, operations, filters: { refuse_seconds } });
  }

  async acknowledge({ agent_id, task_id, uuid }) {
    if (uuid) await this.call('ACKNOWLEDGE', { agent_id, task_id, uuid });
  }

  task(id: string, value: string, more = {}) {
    const resources = scalars({ cpus: 1, mem: 64 });
    return {
      name: id,
      task_id: { value: id },
      agent_id: this.agentId,
      command: { value },
      resources,
      ...more,
    };
  }

  close() {
    this.response.destroy();
  }
}
