import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import ours from 'isometer/pidusage';
import original from 'pidusage';
import { interleave } from '../support/interleave.js';

/** The CPU time of this whole process for one call, with a pause before it. */
async function cpuMs(call) {
  await sleep(20);
  const before = process.cpuUsage();
  await call();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

async function compare(report, count) {
  const script = `for n in $(seq ${count}); do sleep 600 & pids="$pids $!"; done; echo $pids; read end; kill $pids; wait`;
  const shell = spawn('sh', ['-c', script], { stdio: ['pipe', 'pipe', 'ignore'] });
  try {
    let line = '';
    while (!line.endsWith('\n')) line += (await once(shell.stdout, 'data'))[0];
    const pids = line.trim().split(' ').map(Number);
    const { cost, value } = await interleave(40, {
      cost: () => cpuMs(() => ours(pids)),
      value: () => cpuMs(() => original(pids)),
    });
    report({ ours: cost, unit: 'ms', peer: { name: 'pidusage', value }, target: { atMost: 1 } });
  } finally {
    shell.stdin.end();
    await once(shell, 'exit');
  }
}

export default {
  'CPU time of a call for 1 pid': (report) => compare(report, 1),
  'CPU time of a call for 1,000 pids': (report) => compare(report, 1000),
};
