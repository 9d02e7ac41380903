// A queue of jobs that share a cache: node examples/broker.js WORK_DIR [ISOLATION]
// Without cgroups, give posix/cpu,posix/mem as the isolation. Tasks are then measured, and held to nothing.
import { Broker } from 'isometer';

const [workDir, isolation] = process.argv.slice(2);
const broker = await Broker.open({ workDir, isolation });
broker.on('warning', console.warn);
if (broker.volumes().length === 0)
  await broker.createVolume({ role: 'ci', id: 'cache', size: '64MiB', shared: true });

const framework = await broker.subscribe({ name: 'jobs', role: 'ci', capabilities: ['SHARED_RESOURCES'] });
const waiting = ['lint', 'build', 'test'];
let unfinished = waiting.length;

async function answer(offer) {
  const cache = offer.resources.volumes.filter(({ volume }) => volume.id === 'cache');
  const share = offer.resources.find({ cpus: 0.5, mem: 64 });
  const id = share && cache.length > 0 ? waiting.shift() : undefined;
  if (!id) return framework.decline(offer);
  const task = { id, command: `echo ${id} >> cache/log`, resources: share.plus(cache) };
  // What is left comes straight back, for the next job.
  await framework.accept(offer, [{ type: 'launch', tasks: [task] }], { refuseFor: 0 });
}

for await (const event of framework) {
  if (event.type === 'offer') await answer(event.offer);
  if (event.type !== 'update' || !event.status.terminal) continue;
  const { taskId, state, message } = event.status;
  console.log(`${taskId}: ${state} (${message})`);
  if (--unfinished === 0) await framework.teardown();
}
console.log(`The cache is in ${broker.volumes()[0].path}`);
await broker.close();
