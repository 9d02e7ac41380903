import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Containerizer } from 'isometer';
import { persistently } from '../rounds.js';

const SLEEP = ['sleep', '600'];

export async function openContainers({ directory, canLimit }) {
  const owner = new Containerizer({ workDir: `${directory}/containers` });
  await owner.recover();
  const limits = (memory) => (canLimit ? { memory, pids: 50, cpus: 0.5 } : { timeout: '1h' });

  async function family(number) {
    const id = `family${number}`;
    try {
      await owner.launch(id, { command: SLEEP, limits: limits('64M'), interval: '50ms' });
      await owner.launch(`${id}.sharer`, { command: SLEEP });
      const own = canLimit ? { shareCgroups: false, limits: limits('16M') } : {};
      const child = await owner.launch(`${id}.child`, { command: ['sh', '-c', 'sleep 0.2; exit 5'], ...own });
      await owner.update(id, { limits: limits('96M') });
      await owner.usage(id);
      assert.equal((await child.wait()).exitCode, 5);
      assert.equal((await owner.destroy(id)).signal, 'SIGKILL');
    } finally {
      await persistently(() => owner.destroy(id).then(() => owner.remove(id)));
    }
  }

  async function withOwner(use) {
    const current = new Containerizer({ workDir: `${directory}/recovery` });
    return use(current).finally(() => current.close());
  }

  async function recovery() {
    let pid;
    try {
      ({ pid } = await withOwner((first) => first.launch('job', { command: SLEEP, limits: limits('32M') })));
      await sleep(50);
      assert.equal((await withOwner((heir) => heir.status('job'))).pid, pid);
    } finally {
      await persistently(() => withOwner((last) => last.destroy('job').then(() => last.remove('job'))));
    }
  }

  // Before any fault, because Node never tries again to import a module that it could not open.
  await recovery();
  return {
    owner,
    activities: [
      { name: 'nested containers', pauseMs: 500, round: family },
      { name: 'recoveries', pauseMs: 2000, round: recovery },
    ],
    close: () => owner.close(),
  };
}
