// Uses each kind of native object and ends of its own accord, so that LeakSanitizer sees what was not freed.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { isMainThread, Worker } from 'node:worker_threads';
import { Containerizer, counters, listGpus, monitor, run, usage } from '../../dist/index.js';
import pidusage from '../../dist/pidusage.js';

const watch = monitor([{ pid: process.pid }, { host: true }], {
  interval: 2,
  batchInterval: 2,
  events: ['task-clock'],
});
await watch[Symbol.asyncIterator]().next();
const counting = await counters(['task-clock']);
counting.read();

assert.equal((await run(['sh', '-c', 'exit 3'], { stdio: 'pipe' })).exitCode, 3);
assert.ok((await run(['sh', '-c', 'sleep 0.05; :'], { processTable: true })).processTable.length > 0);
await assert.rejects(run(['no-such-program']), { code: 'COMMAND_NOT_FOUND' });
await assert.rejects(usage(2 ** 22), { code: 'NO_SUCH_PROCESS' });
await usage(process.pid);
await pidusage(process.pid);
await listGpus().catch(() => {});

const owner = new Containerizer();
await owner.launch('job', { command: ['sleep', '60'], user: process.getuid() });
await owner.usage('job');
await owner.close();

// The main thread closes what it opened. The worker leaves that to the end of its environment.
if (isMainThread) {
  watch.close();
  await counting.close();
  await once(new Worker(import.meta.filename), 'exit');
}
