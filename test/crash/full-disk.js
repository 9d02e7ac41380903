// Jobs end while the disk is really full, and the agent is killed before, or after, there is room again.
//   node test/crash/full-disk.js DIRECTORY [CHECKOUT]    DIRECTORY is on a small file system of its own.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fillDisk } from './fill-disk.js';
import { leftoversOf } from './leftovers.js';
import { programsOf } from './programs.js';
import { startVictim } from './victims.js';

const [directory, checkout = resolve(import.meta.dirname, '../..')] = process.argv.slice(2);
const workDir = mkdtempSync(`${directory}/isometer-crash-`);
const cues = mkdtempSync(`${tmpdir()}/isometer-crash-`);
const ballast = `${workDir}/ballast`;
/** Cgroups are named by device and inode, which an earlier tmpfs may have had too. */
const inherited = leftoversOf(workDir);
const statuses = new Map();
let agent;

async function restart() {
  agent?.child.kill('SIGKILL');
  await agent?.closed;
  agent = startVictim({ victim: 'agent', programs: programsOf(checkout), workDir }, ({ ended, status }) =>
    statuses.set(ended, status),
  );
  assert.ok(await agent.ready, `the agent did not start: ${agent.noise}`);
}

async function until(what, condition) {
  for (const deadline = Date.now() + 30_000; !condition(); await sleep(20))
    assert.ok(Date.now() < deadline, what);
}

async function statusOf(id) {
  statuses.delete(id);
  await agent.call('wait', id);
  return statuses.get(id);
}

/** It gives up if the test has gone. */
const SCRIPT = 'until [ -e "$0/$1" ]; do [ -d "$0" ] || exit; sleep 0.02; done; echo last words >&2; exit 42';

async function endOnFullDisk(id) {
  await agent.call('launch', id, ['/bin/sh', '-c', SCRIPT, cues, id]);
  fillDisk(ballast);
  writeFileSync(`${cues}/${id}`, '');
  assert.equal(await statusOf(id), 42);
  assert.ok(!existsSync(`${workDir}/terminations/${id}.json`), 'the disk was not full');
}

try {
  await restart();
  await endOnFullDisk('first');
  await assert.rejects(agent.call('launch', 'refused', ['/bin/true']), /gave 503/);
  assert.ok(!existsSync(`${workDir}/sandboxes/refused`));
  rmSync(ballast);
  await restart();
  assert.equal(await statusOf('first'), 42);
  const log = `${workDir}/sandboxes/first/stderr`;
  await until('its last line is lost', () => readFileSync(log, 'utf8') === 'last words\n');

  await endOnFullDisk('second');
  await restart();
  assert.equal(await statusOf('second'), 42);
  rmSync(ballast);
  await until('the status is never stored', () => existsSync(`${workDir}/terminations/second.json`));
  await restart();
  assert.equal(await statusOf('second'), 42);

  agent.stop();
  await agent.closed;
  assert.deepEqual(
    leftoversOf(workDir).filter((each) => !inherited.includes(each)),
    [],
  );
  console.log('A full disk lost no status and no line.');
} finally {
  agent.child.kill('SIGKILL');
  for (const path of [cues, workDir]) rmSync(path, { recursive: true, force: true });
}
