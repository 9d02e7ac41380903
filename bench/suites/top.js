import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { projectRoot } from '../support/programs.js';
import { needPeer } from '../support/skip.js';

const PROCESSES = 3000;
const INTERVAL_SECONDS = 0.25;
const WARM_UP_SECONDS = 4;
const SECONDS = 5;

function cpuMsOf(pid) {
  const ofThread = (thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'latin1'), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + ofThread(thread), 0) / 1e6;
}

/** Runs a command on a terminal of its own, which `script` provides. */
async function msPerUpdate(command) {
  const env = { ...process.env, TERM: 'xterm', SHELL: '/bin/sh' };
  const script = spawn('script', ['-qc', `echo $$; exec ${command}`, '/dev/null'], { env });
  const exited = once(script, 'exit');
  try {
    const pid = Number.parseInt((await once(script.stdout, 'data'))[0], 10);
    script.stdout.resume();
    await sleep(WARM_UP_SECONDS * 1000);
    const before = cpuMsOf(pid);
    await sleep(SECONDS * 1000);
    return (cpuMsOf(pid) - before) / (SECONDS / INTERVAL_SECONDS);
  } finally {
    script.stdin.end('q');
    await exited;
  }
}

export default {
  async 'CPU time of an update on a terminal, with 3,000 sleeping processes'(report) {
    needPeer(['top', '-V'], 'apt-get install procps');
    needPeer(['script', '-V'], 'apt-get install bsdutils');
    const crowd = `for n in $(seq ${PROCESSES}); do sleep 600 & pids="$pids $!"; done; echo; read end; kill $pids; wait`;
    const shell = spawn('sh', ['-c', crowd], { stdio: ['pipe', 'pipe', 'ignore'] });
    try {
      await once(shell.stdout, 'data');
      const cli = `'${process.execPath}' '${join(projectRoot, 'dist/cli.cjs')}'`;
      const [ours, value] = await Promise.all([
        msPerUpdate(`${cli} top --processes --interval ${INTERVAL_SECONDS}s`),
        msPerUpdate(`top -d ${INTERVAL_SECONDS}`),
      ]);
      report({ ours, unit: 'ms', peer: { name: 'procps top', value }, target: { atMost: 1 } });
    } finally {
      shell.stdin.end();
      await once(shell, 'exit');
    }
  },
};
