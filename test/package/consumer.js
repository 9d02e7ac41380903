// Run in a project that has installed the package: it loads each entry point both ways, and uses what this system has.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Containerizer, run, usage } from 'isometer';
import pidusage from 'isometer/pidusage';

const require = createRequire(import.meta.url);
for (const [path, { types }] of Object.entries(require('isometer/package.json').exports)) {
  if (!types) continue;
  const name = `isometer${path.slice(1)}`;
  const imported = await import(name);
  assert.notDeepEqual(Object.keys(imported), []);
  if (imported.default) assert.equal(require(name), imported.default);
  else assert.deepEqual({ ...require(name) }, { ...imported });
}

if (process.platform === 'win32') {
  await assert.rejects(usage(process.pid), { code: 'NEEDS_LINUX' });
} else {
  const { cpu, memory, processes } = await usage(process.pid);
  const isNear = (value, expected, margin) =>
    assert.ok(Math.abs(value - expected) < margin, `${value} is not ${expected}`);
  assert.equal(processes, 1);
  isNear(
    cpu.userSeconds + cpu.systemSeconds,
    (process.cpuUsage().user + process.cpuUsage().system) / 1e6,
    0.2,
  );
  isNear(memory.rssBytes, process.memoryUsage.rss(), 2 ** 24);
  isNear((await pidusage(process.pid)).memory, process.memoryUsage.rss(), 2 ** 24);
}

if (process.platform === 'linux') {
  assert.equal((await run(['sh', '-c', 'exit 3'])).exitCode, 3);
  // The library of the feeds is shipped, and is loaded only when a process table is wanted.
  const hasFeeds = () => readFileSync('/proc/self/maps', 'utf8').includes('/isometer-trace.so');
  assert.equal(hasFeeds(), false);
  assert.equal((await run(['true'], { processTable: true })).processTable.length, 1);
  assert.equal(hasFeeds(), true);
  const owner = new Containerizer({ workDir: 'work' });
  await owner.launch('job', { command: ['sleep', '60'] });
  assert.equal((await owner.destroy('job')).signal, 'SIGKILL');
  await owner.close();
  const json = execFileSync('node_modules/.bin/isometer', [
    'run',
    '-q',
    '--json',
    '-',
    '--',
    'sleep',
    '0.05',
  ]);
  assert.ok(JSON.parse(json).wallSeconds >= 0.05);
  // Node raises this limit, so only the entry point can know it.
  const limited = 'ulimit -Sn 200; exec node_modules/.bin/isometer run -q -- sh -c "ulimit -Sn"';
  assert.equal(execFileSync('sh', ['-c', limited], { encoding: 'utf8' }), '200\n');
} else {
  await assert.rejects(run(['true']), { code: 'NEEDS_LINUX' });
}
