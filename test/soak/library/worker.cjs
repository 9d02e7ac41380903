// Launches and samples until it is terminated. Not `import`: Node leaks the files that are loading when that fails.
const { parentPort } = require('node:worker_threads');
const { Containerizer, monitor, run } = require('isometer');

async function work() {
  const job = await new Containerizer().launch('job', { command: ['sleep', '600'], stdio: 'pipe' });
  const watch = monitor([job, { pid: job.pid }], { interval: '10ms', events: ['task-clock'] });
  await watch[Symbol.asyncIterator]().next();
  parentPort.postMessage('sampled and launched');
  for (;;) await run(['true'], { stdio: 'pipe' });
}

void work();
