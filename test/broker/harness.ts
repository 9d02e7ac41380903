import { chmodSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { Broker, Containerizer } from '../../lib/index.js';
import { scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { has } from '../support/needs.js';

export const HOST = 'cpus:4;mem:1024;disk:64;disk(db):256;ports:[]';
export const ISOLATION = has('cgroup:memory') ? undefined : 'posix/cpu,posix/mem';
export const UNTIL_DONE = 'until [ -e done ]; do sleep 0.02; done';

export async function destroyContainers(workDir: string) {
  const owner = new Containerizer({ workDir });
  const { damaged } = await owner.recover();
  for (const id of await owner.list()) await owner.destroy(id);
  for (const { id } of damaged) await owner.remove(id);
  await owner.close();
}

/** What is left running in it is killed when the test ends. */
export function workDirectory(): string {
  const workDir = scratchDirectory();
  chmodSync(workDir, 0o755);
  onTestFinished(() => destroyContainers(workDir));
  return workDir;
}

export async function openBroker({ workDir = workDirectory(), ...options } = {}) {
  const broker = await Broker.open({
    workDir,
    resources: HOST,
    isolation: ISOLATION,
    allocationInterval: 20,
    ...options,
  });
  const warnings = [];
  broker.on('warning', (message) => warnings.push(message));
  onTestFinished(() => broker.close());
  return { broker, workDir, warnings };
}

export async function join(broker, info = {}) {
  const framework = await broker.subscribe({
    name: 'test',
    role: 'db',
    capabilities: ['SHARED_RESOURCES'],
    ...info,
  });
  const offers = new Map();
  const updates = [];
  const rescinded = [];
  framework.on('offer', ({ offer }) => offers.set(offer.id, offer));
  framework.on('rescind', ({ offerId }) => offers.delete(offerId) && rescinded.push(offerId));
  framework.on('update', ({ status }) => updates.push(status));
  const offered = () =>
    [...offers.values()].map(({ resources }) => resources).reduce((all, each) => all.plus(each));
  const isIdle = () =>
    broker.state().free.amount('cpus') === 0 &&
    broker
      .state()
      .offers.filter(({ frameworkId }) => frameworkId === framework.id)
      .every(({ id }) => offers.has(id));
  /** All that it has been offered, once nothing more is to come. */
  const pool = async () => eventually(() => offers.size > 0 && isIdle() && offered());
  return {
    framework,
    offers,
    updates,
    rescinded,
    pool,
    async accept(operations, filters = { refuseFor: 0 }) {
      await pool();
      const ids = [...offers.keys()];
      offers.clear();
      return framework.accept(ids, operations, filters);
    },
    running: (id) =>
      eventually(() => updates.find(({ taskId, state }) => taskId === id && state === 'TASK_RUNNING')),
    ended: (id) => eventually(() => updates.find(({ taskId, terminal }) => taskId === id && terminal)),
  };
}
