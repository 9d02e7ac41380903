import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { Broker } from 'isometer';
import { persistently } from '../rounds.js';

/** Launches a task that writes its id into the volume, and resolves with its last status. */
async function runTask(framework, id) {
  let isLaunched = false;
  for await (const { type, offer, status } of framework) {
    if (type === 'update' && status.terminal) return status;
    if (type !== 'offer' || isLaunched) continue;
    const resources = offer.resources.find({ cpus: 0.5, mem: 32 }).plus(offer.resources.volumes);
    const task = { id, command: `printf ${id} > data/last`, resources };
    await framework.accept(offer, [{ type: 'launch', tasks: [task] }]);
    isLaunched = true;
  }
  assert.fail('the subscription ended by itself');
}

export async function openBroker({ directory, canLimit }) {
  const broker = await Broker.open({
    workDir: `${directory}/broker`,
    resources: 'cpus:2;mem:256;disk:64',
    isolation: canLimit ? undefined : 'posix/cpu,posix/mem',
    allocationInterval: '100ms',
    diskCheckInterval: '1s',
    keepSandboxes: '5s',
  });

  async function taskWithVolume(number) {
    let framework;
    try {
      const { path } = await broker.createVolume({ role: 'soak', id: 'data', size: 8 });
      framework = await broker.subscribe({ name: 'soak', role: 'soak' });
      const { state, message } = await runTask(framework, `task${number}`);
      if (state !== 'TASK_FINISHED') throw new Error(`${state}: ${message}`);
      assert.equal(await readFile(`${path}/last`, 'utf8'), `task${number}`);
    } finally {
      await persistently(() => framework?.disconnect());
      await persistently(() =>
        Promise.all(broker.volumes().map(({ role, id }) => broker.destroyVolume({ role, id }))),
      );
    }
  }

  return {
    activities: [{ name: 'broker tasks with volumes', pauseMs: 700, round: taskWithVolume }],
    close: () => broker.close(),
  };
}
