// An isolator of your own: each container gets a scratch directory in $TMPDIR, and is ended if it fills it.
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Containerizer } from 'isometer';

async function sizeOf(directory) {
  const names = await readdir(directory, { recursive: true }).catch(() => []);
  const files = await Promise.all(names.map((name) => stat(join(directory, name)).catch(() => undefined)));
  return files.reduce((bytes, file) => bytes + (file?.size ?? 0), 0);
}

function scratchIsolator(limitBytes) {
  const directories = new Map();
  return {
    name: 'scratch',
    async prepare(id) {
      directories.set(id, await mkdtemp(join(tmpdir(), 'scratch-')));
      return { env: { TMPDIR: directories.get(id) } };
    },
    async watch(id) {
      const directory = directories.get(id);
      while (directories.get(id) === directory) {
        if ((await sizeOf(directory)) > limitBytes)
          return { resource: 'scratch', message: 'Scratch space is full' };
        await sleep(100, undefined, { ref: false });
      }
      return new Promise(() => {});
    },
    async cleanup(id) {
      const directory = directories.get(id);
      directories.delete(id);
      if (directory) await rm(directory, { recursive: true, force: true });
    },
  };
}

const containerizer = new Containerizer({ isolators: [scratchIsolator(1_000_000)] });
const job = await containerizer.launch('job', {
  command: ['sh', '-c', 'head -c 2000000 /dev/zero > "$TMPDIR/big"; sleep 60'],
});
const { limitation, message, signal } = await job.wait();
console.log(`${limitation}: ${message} (${signal})`);
await containerizer.close();
