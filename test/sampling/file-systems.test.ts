import { expect, test } from 'vitest';
import { scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';

const PRELUDE = `
  import { execSync, spawn } from 'node:child_process';
  import * as fs from 'node:fs';
  const shell = (script, options) => execSync(script, { encoding: 'utf8', ...options });
  const ended = [];

  /** Gives the mount's device. Until something serves that, a call on the mount waits. */
  function mountFuse(name) {
    const device = fs.openSync('/dev/fuse', 'r+');
    fs.mkdirSync(name);
    shell('mount -i -c -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 none "$PWD"/' + name, { stdio: [0, 1, 2, device] });
    return device;
  }

  /** Gives a function that waits for a whole reading taken after it is called, and returns its rows by name. */
  function watch() {
    const monitor = isometer.monitor({ host: true }, { metrics: ['cpu', 'perFileSystem'], interval: '10ms', batchInterval: '10ms' });
    const batches = monitor[Symbol.asyncIterator]();
    return async () => {
      const since = Number(process.hrtime.bigint() - monitor.startedAtMonotonicNs) / 1e9;
      const rows = [];
      const ticksOf = (kind) => [...new Set(rows.filter(({ target }) => target.kind === kind).map(({ tick }) => tick))];
      while (ticksOf('filesystem').length < 3 || ticksOf('host').length < 3) {
        const { value } = await batches.next();
        ended.push(...value.ended.map(({ name }) => name));
        rows.push(...value.rows().filter(({ timeSeconds }) => timeSeconds > since));
      }
      const reading = rows.filter(({ tick }) => tick === ticksOf('filesystem')[1]);
      return Object.fromEntries(reading.map((row) => [row.target.parent === undefined ? 'host' : row.target.name.replace(process.cwd(), '.'), row]));
    };
  }`;

/** Runs `body` in a mount namespace of its own, and gives what it returns. The process must then be able to exit. */
async function withOwnMounts(body: string) {
  const source = `${PRELUDE}; fs.writeSync(1, JSON.stringify(await (async () => { ${body} })())); process.exit();`;
  const { stdout, stderr, code } = await startProcess(['unshare', '--mount', ...nodeProgram(source)], {
    cwd: scratchDirectory(),
  }).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

test('each file system is listed once, as df has it, for as long as it can be reached', async (context) => {
  need(context, 'mounts');
  const { first, df, second, ended } = await withOwnMounts(`
    const next = watch();
    await next();
    shell(\`set -e; mkdir -p 'a b' bound over/under unlimited proc
      mount -t tmpfs -o size=8M,nr_inodes=100 t 'a b'; head -c 1M /dev/zero >'a b/file'; mount --bind 'a b' bound
      mount -t tmpfs -o size=1M t over/under; mount -t tmpfs -o size=2M t over; mount -t tmpfs -o size=3M t over; mkdir over/under
      mount -t tmpfs -o size=1M,nr_inodes=0 t unlimited; mount --bind /proc proc\`);
    const first = await next();
    const df = shell('df -B1 --output=size / | tail -1');
    shell('umount --lazy unlimited over');
    return { first, df, second: await next(), ended };`);
  const ours = (rows) => Object.keys(rows).filter((name) => name.startsWith('.'));
  expect(ours(first).sort()).toEqual(['./a b', './over', './unlimited']);
  expect(first['./a b'].fileSystem).toEqual({
    sizeBytes: 8 << 20,
    freeBytes: 7 << 20,
    availableBytes: 7 << 20,
    inodes: 100,
    freeInodes: 98,
  });
  expect(first['./over'].fileSystem.sizeBytes).toBe(3 << 20);
  expect(first['./unlimited'].unavailable['fileSystem.inodes']).toMatch(/no fixed number/);
  expect(first['/'].fileSystem.sizeBytes).toBe(Number(df));
  expect(Object.keys(first).filter((name) => /^\/(proc|sys|dev$|dev\/pts)/.test(name))).toEqual([]);
  expect(ours(second).sort()).toEqual(['./a b', './over']);
  expect(second['./over'].fileSystem.sizeBytes).toBe(2 << 20);
  expect(ended).toContainEqual(expect.stringMatching(/unlimited$/));
});

test('a mount that hangs stalls only itself, and is asked once', async (context) => {
  need(context, 'mounts', 'fuse');
  const { hung, stuckThreads } = await withOwnMounts(`
    const [next, another] = [watch(), watch()];
    await next();
    mountFuse('hung');
    let hung;
    for (let round = 0; round < 5; round++) [hung] = await Promise.all([next(), another()]);
    const stuckThreads = Number(shell('grep -ls fuse /proc/' + process.pid + '/task/*/wchan | wc -l'));
    return { hung, stuckThreads };`);
  expect(hung['./hung'].fileSystem).toBeUndefined();
  expect(hung['./hung'].unavailable['fileSystem.sizeBytes']).toMatch(/has not answered/);
  expect(hung['/'].fileSystem.sizeBytes).toBeGreaterThan(0);
  expect(hung.host.cpu.userSeconds).toBeGreaterThan(0);
  expect(stuckThreads).toBe(1);
});

test('a mount that begins to hang costs no other reading its tick', async (context) => {
  need(context, 'mounts', 'fuse');
  const { ticks, hungAt } = await withOwnMounts(`
    const monitor = isometer.monitor({ host: true }, { metrics: ['cpu', 'perFileSystem'], interval: '40ms', batchInterval: '40ms' });
    const [ticks, hungAt] = [[], []];
    let mounted = 0;
    for await (const batch of monitor) {
      for (const { target, tick } of batch.rows()) {
        if (target.kind === 'host') ticks.push(tick);
        if (target.name.endsWith('/hung' + hungAt.length)) hungAt.push(tick);
      }
      if (hungAt.length === 5) return { ticks, hungAt };
      if (ticks.length > 2 && mounted === hungAt.length) mountFuse('hung' + mounted++);
    }`);
  // A reading that waited for the mount would miss the next tick each time. A busy machine misses one now and then.
  const isWhole = (at: number) => [-3, -2, -1, 0, 1, 2].every((step) => ticks.includes(at + step));
  expect(hungAt.filter(isWhole), `ticks ${ticks}, hangs at ${hungAt}`).not.toEqual([]);
});

test('a file system that is slow has values, without inodes that make no sense', async (context) => {
  need(context, 'mounts', 'fuse');
  const row = await withOwnMounts(`
    const device = mountFuse('slow');
    const server = spawn(process.execPath, ['${import.meta.dirname}/slow-file-system.js'], { stdio: [device, 'ignore', 2] });
    // Its last call ends only when the device is closed everywhere.
    fs.closeSync(device);
    for await (const batch of isometer.monitor({ host: true }, { metrics: ['perFileSystem'], interval: '50ms', batchInterval: '50ms' })) {
      const found = batch.rows().find(({ target, fileSystem }) => target.name.endsWith('/slow') && fileSystem);
      if (found) return server.kill() && found;
    }`);
  expect(row.fileSystem).toEqual({ sizeBytes: 409_600, freeBytes: 245_760, availableBytes: 204_800 });
  expect(row.unavailable['fileSystem.freeInodes']).toMatch(/no fixed number/);
});

test('every file system is listed, however many pages the list of mounts takes', async (context) => {
  need(context, 'mounts');
  const sizes = await withOwnMounts(`
    shell('for n in $(seq 40); do d=$(printf %0200d $n); mkdir $d; mount -t tmpfs -o size=\${n}M t $d; done');
    const rows = await watch()();
    return Object.keys(rows).filter((name) => name.startsWith('.')).sort().map((name) => rows[name].fileSystem.sizeBytes);`);
  expect(sizes).toEqual(Array.from({ length: 40 }, (_, at) => (at + 1) << 20));
});
