// Makes, fills and destroys volumes and launches tasks until it is killed. It logs each call before and after.
import { writeFileSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Broker } from '../../dist/index.js';
import { seededRandom } from '../support/random.js';

const { seed, ...options } = JSON.parse(process.argv[2]);
const random = seededRandom(seed);
const log = (entry) => writeSync(1, `${JSON.stringify(entry)}\n`);
const broker = await Broker.open(options);
const framework = await broker.subscribe({ name: 'churn', id: 'churn', role: 'db' });

async function logged(details, action) {
  log(details);
  const value = await action();
  log({ ...details, done: true, refused: value?.[0]?.state === 'OPERATION_ERROR' });
  return value;
}

/** Each life of a volume has a size of its own, and files that are named by it. */
async function churnVolume(id) {
  for (let size = 1; ; size++) {
    const { path } = await logged({ call: 'create', id, size }, () =>
      broker.createVolume({ role: 'web', id, size }),
    );
    await logged({ call: 'fill', id, size }, () => {
      for (let file = 0; file < 10; file++) writeFileSync(`${path}/${size}-${file}`, '');
    });
    await sleep(random(20));
    await logged({ call: 'destroy', id, size }, () => broker.destroyVolume({ role: 'web', id }));
  }
}

async function churnReservations() {
  for (let count = 1; ; count++) {
    await logged({ call: 'reserve', id: 'cpus', count }, () => broker.reserve('cpus(web):0.001'));
    await sleep(random(100));
  }
}

async function churnTasks() {
  let count = 0;
  for await (const { offer, status } of framework) {
    if (status) log({ call: 'update', id: status.taskId, state: status.state, done: true });
    if (!offer) continue;
    await sleep(random(30));
    const [id, exitCode, isBrief] = [`task${count++}`, random(100), random(3) > 0];
    const command = [
      'sh',
      '-c',
      `: > started; ${isBrief ? '' : 'sleep 600;'} exit ${exitCode}`,
      options.workDir,
    ];
    const tasks = [{ id, command, resources: 'cpus:0.1;mem:32' }];
    await logged({ call: 'launch', id, exitCode, isBrief }, () =>
      framework.accept(offer, [{ type: 'launch', tasks }], { refuseFor: 0 }),
    );
  }
}

log({ call: 'ready' });
await Promise.all([churnVolume('a'), churnVolume('b'), churnReservations(), churnTasks()]);
