// A host program for restricted.test.ts, which runs it with fewer rights. Prints what it saw as JSON.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { PerfEventIsolator } from '../../../lib/isolators/perf-event/index.js';
import { probePerf } from '../../../lib/perf/index.js';

async function countOnce({ events, cgroup }) {
  const isolator = new PerfEventIsolator({ events, continuous: true }, () => {});
  const child = spawn('sh', ['-c', 'echo; read go; exec sleep 0.01']);
  await once(child.stdout, 'data');
  const container = { id: 'job', plan: { events: 'cgroup' }, cgroups: { perf_event: cgroup } };
  isolator.prepare('job', container);
  await isolator.isolate('job', child.pid);
  child.stdin.end();
  await once(child, 'exit');
  return {
    usage: await isolator.usage('job'),
    controllers: isolator.controllers(container),
    probe: await probePerf(),
  };
}

async function crowd({ events, cgroup, containers, spareDescriptors }) {
  const warnings = new Set();
  const isolator = new PerfEventIsolator({ events, duration: 100, interval: 100 }, (text) =>
    warnings.add(text),
  );
  const ids = Array.from({ length: containers }, (_, index) => String(index));
  await isolator.recover(
    ids.map((id) => ({ id, pid: 0, plan: { events: 'cgroup' }, cgroups: { perf_event: cgroup } })),
  );
  while (!ids.every((id) => isolator.usage(id).perf.page_faults)) {
    const spare = Array.from({ length: spareDescriptors }, () => openSync('/dev/null', 'r'));
    for (const fd of spare) closeSync(fd);
    await sleep(5);
  }
  // The isolator is left open: it must not keep this process alive.
  return { warnings: [...warnings] };
}

const request = JSON.parse(process.argv[2]);
console.log(JSON.stringify(await (request.containers ? crowd(request) : countOnce(request))));
