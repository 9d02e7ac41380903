import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { MiB, scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { evaluateOn } from './pretend.js';

test('with the real ps, a tree of known size', async (context) => {
  need(context, 'program:/bin/ps');
  const began = Date.now();
  const actor = startActor(
    'fork [ ] fork [ fork [ hold 32 burn 1050 say stay ] hold 16 say stay ] hold 8 say stay',
  );
  const said = [await actor.said(), await actor.said(), await actor.said()];
  const parentOf = (pid) => Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  const grandchild = said.find((pid) => ![actor.pid, process.pid].includes(parentOf(pid)));
  const [tree, alone, own, stats, gone] = await evaluateOn(
    'darwin',
    `return Promise.all([
      isometer.usage(${actor.pid}), isometer.usage(${actor.pid}, { descendants: false }), isometer.usage(process.pid),
      pidusage(${grandchild}), outcome(() => isometer.usage(2 ** 22 + 1)),
    ]);`,
    { TZ: 'Asia/Tokyo', COLUMNS: '20', PATH: '' },
  );
  // The zombie is not counted, and nor is ps itself.
  expect([tree.processes, alone.processes, own.processes]).toEqual([3, 1, 1]);
  expect(tree.memory.rssBytes / MiB).toBeCloseTo(56 + 3, -1);
  expect(alone.memory.rssBytes / MiB).toBeCloseTo(8 + 1, -0.7);
  expect(tree.cpu).toBeUndefined();
  expect(tree.unavailable.cpu).toBe('this ps does not tell user from system time');
  expect(stats).toMatchObject({ pid: grandchild, ppid: parentOf(grandchild), ctime: 1000 });
  expect(stats.memory / MiB).toBeCloseTo(32 + 1, -0.7);
  // The ps of Linux rounds both the boot and the start down to a second.
  expect(stats.elapsed).toBeGreaterThan(500);
  expect(stats.elapsed).toBeLessThan(Date.now() - began + 2000);
  expect(gone.code).toBe('NO_SUCH_PROCESS');
});

/** Written in the format of the ps of macOS. */
const MACOS = `
    1     0 Ss    13104 1234:56.78 400:00.50 Sat Jan  3 09:05:07 2026    
  500     1 S     20480   1:02.50   1:00.25 Sat Jan  3 10:00:00 2026    
  502   501 R+     1024 100:00.01  99:00.00 Sat Jan  3 10:00:02 2026    
  501   500 SN+    3072   0:00.30   0:00.10 Sat Jan  3 10:00:01 2026    
  503   500 Z+        0   0:00.00   0:00.00 Sat Jan  3 10:00:03 2026    
  504   500 ?E        0   0:00.00   0:00.00 Sat Jan  3 10:00:03 2026    
  600     1 Ss     2048   0:01.00   0:00.50 Sat Jan  3 11:00:00 2026    
  601   600 ?         0   0:00.00   0:00.00 Sat Jan  3 11:00:00 2026    
`;

/** A ps that prints the file `text` beside it, and notes each of its runs. */
function standInPs(text: string) {
  const directory = scratchDirectory();
  writeFileSync(join(directory, 'text'), text);
  writeFileSync(
    join(directory, 'ps'),
    `#!/bin/sh\necho >>'${directory}/runs'\n/bin/cat '${directory}/text'\n`,
    { mode: 0o755 },
  );
  return { directory, env: { OTHER_PS: join(directory, 'ps') } };
}

test('with the text of macOS, usage sums the living, and never takes a zero for a number', async () => {
  const { directory, env } = standInPs(MACOS);
  const [tree, launchd, zombie, partly, unreadable, invalid] = await evaluateOn(
    'darwin',
    `const all = ['cpu', 'memory', 'io', 'pss', 'faults', 'scheduler', 'gpu'];
    const calls = [[500, { metrics: all }], [1, { descendants: false, metrics: ['cpu'] }], [503], [600], [601], [-1]];
    return Promise.all(calls.map((args) => outcome(() => isometer.usage(...args))));`,
    env,
  );
  const absent = ['io', 'memory.pssBytes', 'threads', 'faults', 'scheduler', 'gpu'];
  expect(tree).toEqual({
    cpu: { userSeconds: 6000.35, systemSeconds: 62.46 },
    memory: { rssBytes: 24 * MiB },
    processes: 3,
    method: { cpu: 'ps', memory: 'ps', pids: 'ps' },
    unavailable: Object.fromEntries(absent.map((path) => [path, expect.stringContaining('needs Linux')])),
  });
  expect([launchd.cpu, launchd.memory]).toEqual([
    { userSeconds: 24_000.5, systemSeconds: 50_096.28 },
    undefined,
  ]);
  for (const [usage, processes, reason] of [
    [zombie, 0, 'every process of the tree has exited'],
    [partly, 2, 'ps may not read process 601 of the tree'],
  ]) {
    expect([usage.cpu, usage.memory]).toEqual([undefined, undefined]);
    expect(usage).toMatchObject({ processes, unavailable: { cpu: reason, memory: reason } });
  }
  expect([unreadable.code, invalid.code]).toEqual(['PROCESS_UNREADABLE', 'INVALID_ARGUMENT']);
  expect(readFileSync(join(directory, 'runs'), 'utf8')).toBe('\n\n');
});

test('with the text of macOS, pidusage gives rates, and notices a reused pid', async () => {
  const { directory, env } = standInPs(MACOS);
  const later = MACOS.replace('1:02.50', '1:02.75')
    .replace('10:00:01', '10:00:09')
    .replace('0:00.30', '0:00.55');
  const { first, second, errors } = await evaluateOn(
    'darwin',
    `Date.now = () => Date.UTC(2026, 0, 3, 10, 2, 5, 500);
    const first = await pidusage([500, 501, 503, 7]);
    (await import('node:fs')).writeFileSync('${directory}/text', ${JSON.stringify(later)});
    const { bigint } = process.hrtime;
    process.hrtime.bigint = () => bigint() + 50_000_000_000n;
    const second = await pidusage([500, 501]);
    return { first, second, errors: await Promise.all([7, 601].map((pid) => outcome(() => pidusage(pid)))) };`,
    env,
  );
  expect(first).toMatchObject({ 7: null, 503: null });
  expect(first[500]).toMatchObject({
    pid: 500,
    ppid: 1,
    memory: 20 * MiB,
    ctime: 62_500,
    cpu: expect.closeTo(50, 1),
  });
  expect(first[500].elapsed).toBe(125_000);
  expect(second[500].cpu).toBeCloseTo((100 * 0.25) / 50, 1);
  expect(second[501].cpu).toBeCloseTo((100 * 0.55) / 116, 5);
  expect(errors).toEqual([
    { code: 'ENOENT', message: 'No matching pid found' },
    { code: 'EPERM', message: 'EPERM: cannot read process 601' },
  ]);
});

test('a ps that is missing, silent or not understood is an error that names it', async () => {
  const environments = [
    { OTHER_PS: '/no/such/ps' },
    standInPs('').env,
    standInPs(`${MACOS}  505   500 S\n`).env,
  ];
  const errors = await Promise.all(
    environments.map((env) => evaluateOn('darwin', 'return outcome(() => isometer.usage(500));', env)),
  );
  expect(errors).toEqual(
    [/ENOENT/, /\/bin\/ps: it printed none/, /\/bin\/ps: its output is not understood: " {2}505/].map(
      (text) => ({
        code: 'PROCESS_UNREADABLE',
        message: expect.stringMatching(text),
      }),
    ),
  );
});
