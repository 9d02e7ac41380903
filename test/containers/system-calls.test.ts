import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { needCgroups, scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';

/** What `source` and all that it starts open and clone, and the id of its JavaScript thread. */
async function trace(context, source: string) {
  const file = `${scratchDirectory()}/calls`;
  const strace = ['-f', '-qq', '-o', file, '-e', 'trace=openat,clone3'];
  need(context, 'strace');
  const program = nodeProgram(`${source}; console.log(process.pid);`);
  const { stdout, stderr } = await startProcess(['strace', ...strace, ...program]).ended;
  expect(stderr).toBe('');
  const calls = readFileSync(file, 'utf8').split('\n');
  return { mainThread: Number(stdout), matching: (pattern) => calls.filter((call) => pattern.test(call)) };
}

test('a workload is born in its cgroup, and its limits are written off the event loop', async (context) => {
  needCgroups(context, 'unified', 'pids');
  need(context, 'clone-into-cgroup');
  const { mainThread, matching } = await trace(
    context,
    `await isometer.run(['true'], { limits: { pids: 9 } })`,
  );
  const births = matching(/CLONE_INTO_CGROUP/);
  expect(births).toHaveLength(1);
  expect(matching(/cgroup\.procs", O_WRONLY/)).toEqual([]);
  const writers = matching(/pids\.max", O_WRONLY/).map((call) => Number.parseInt(call, 10));
  expect(writers).toHaveLength(1);
  expect(writers).not.toContain(mainThread);
});

test("containers without cgroups are measured without listing the host's processes", async (context) => {
  need(context, 'proc-children');
  const { matching } = await trace(
    context,
    `const owner = new isometer.Containerizer({ cgroup: false });
     for (const id of ['a', 'b']) await owner.launch(id, { command: ['sleep', '600'] });
     for (const id of ['a', 'b']) await owner.usage(id);
     for (const id of ['a', 'b']) await owner.destroy(id);
     await owner.close()`,
  );
  expect(matching(/\/children"/)).not.toEqual([]);
  expect(matching(/"\/proc\/?",/)).toEqual([]);
});
