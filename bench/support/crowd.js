import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { program } from './programs.js';
import { Skip } from './skip.js';

/** Lends `use` the root of a tree of that many processes, of which `busy` do a little work every 70 ms. */
export async function withCrowd(processes, busy, use, parents = 1) {
  const crowd = spawn(program('crowd'), [processes, busy, parents], { stdio: ['pipe', 'pipe', 'inherit'] });
  const closed = once(crowd, 'close');
  try {
    await Promise.race([once(crowd.stdout, 'data'), once(crowd, 'exit')]);
    if (crowd.exitCode !== null) throw new Skip(`cannot start ${processes} processes here`);
    return await use(crowd.pid);
  } finally {
    crowd.stdin.destroy();
    await closed;
  }
}
