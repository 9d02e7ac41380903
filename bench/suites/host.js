import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../support/interleave.js';
import { BIN, figuresFrom, program, projectRoot } from '../support/programs.js';
import { needPeer } from '../support/skip.js';

const SADC = '/usr/lib/sysstat/sadc';
const GROUPS = ['cpu', 'memory', 'load', 'network', 'perCpu', 'perDisk', 'perInterface', 'perFileSystem'];
// sadc samples at most once a second, so every contender does. They wake to caches that are as cold.
const [WARM_SECONDS, SAMPLES] = [10, 20];
const ROUNDS = 3;

const CONSUMER = `
  import { monitor } from 'isometer';
  for await (const batch of monitor({ host: true }, { metrics: ${JSON.stringify(GROUPS)} })) {
    if (Object.values(batch.columns).every((column) => column.every(Number.isNaN)) && batch.length > 0) process.exit(1);
  }`;

/** The whole process's CPU clock, which includes threads that have ended. */
const cpuMsOf = async (pid) => (await figuresFrom([program('cpu-clock'), pid]))[0];

/** The CPU milliseconds of a whole process for each second, once it has settled. */
async function cpuPerSample([command, ...args]) {
  const child = spawn(command, args, { cwd: projectRoot, stdio: 'ignore' });
  const exited = once(child, 'exit');
  try {
    await sleep(WARM_SECONDS * 1000 + 500);
    const before = await cpuMsOf(child.pid);
    await sleep(SAMPLES * 1000);
    return ((await cpuMsOf(child.pid)) - before) / SAMPLES;
  } finally {
    child.kill();
    await exited;
  }
}

export default {
  async "a sample of the host's CPUs, disks, interfaces, file systems, memory and load, each second"(report) {
    needPeer(['sar', '-V'], 'apt-get install sysstat');
    const directory = mkdtempSync(join(tmpdir(), 'isometer-bench-'));
    program('cpu-clock');
    let files = 0;
    const file = () => join(directory, String(files++));
    try {
      // They are idle nearly all the time, so they run side by side, and see the same machine.
      const rounds = [];
      for (let round = 0; round < ROUNDS; round++) {
        const commands = [
          [SADC, '-S', 'XDISK', '1', '1000', file()],
          [process.execPath, '--input-type=module', '-e', CONSUMER],
          [BIN, 'record', '--host', '-m', GROUPS.join(), '-i', '1s', '-o', file()],
        ];
        rounds.push(await Promise.all(commands.map(cpuPerSample)));
      }
      const [value, watched, recorded] = rounds[0].map((_, at) => median(rounds.map((round) => round[at])));
      const peer = { name: 'sadc', value };
      report({ what: 'monitor', ours: watched, unit: 'ms', peer, target: { atMost: 1 } });
      report({ what: 'record', ours: recorded, unit: 'ms', peer });
    } finally {
      rmSync(directory, { recursive: true });
    }
  },
};
