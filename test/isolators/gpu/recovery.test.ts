import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run } from '../../../lib/index.js';
import { containerizer, isAlive, parentPidOf, SLEEP, scratchDirectory } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { nodeProgram, startProcess } from '../../support/node-process.js';
import { FIRST, fakeGpuNodes, gpusOf, PRINT_GPUS, SCENARIO, SECOND, THIRD } from './machine.js';

const take = (gpus) =>
  run(PRINT_GPUS, { limits: { gpus }, stdio: 'pipe' }).then(
    ({ stdout }) => stdout.trim(),
    ({ code }) => code,
  );

/** An agent that launches container `a`, runs `then`, and is killed. `owner` takes over when it is first used. */
async function launchAndDie(config, then = '', isolators = '[]') {
  const workDir = scratchDirectory();
  const owner = containerizer({ workDir });
  const { stdout, stderr, signal } = await startProcess(
    nodeProgram(`
      const die = () => process.kill(process.pid, 'SIGKILL');
      const agent = new isometer.Containerizer({ workDir: ${JSON.stringify(workDir)}, isolators: ${isolators} });
      console.log((await agent.launch('a', ${JSON.stringify(config)})).pid);
      ${then}
      die();`),
  ).ended;
  expect([signal, stderr]).toEqual(['SIGKILL', '']);
  return { owner, pid: Number(stdout), checkpoint: `${workDir}/containers/a/container.json` };
}

test('grants hold while the agent is dead, and the next one carries on with them', async (context) => {
  const { prober } = fakeGpuNodes(context);
  const [root, nested] = [prober(), prober()];
  const { owner, checkpoint } = await launchAndDie(
    { command: root.command, limits: { gpus: 1 } },
    `await agent.launch('a.b', { command: ${JSON.stringify(nested.command)} });
     await agent.update('a', { limits: { gpus: 2 } });`,
  );
  expect(JSON.parse(readFileSync(checkpoint, 'utf8')).gpus.uuids).toEqual([FIRST, SECOND]);
  expect([await root.ask(), await take(1), await take(2)]).toEqual(['open open EPERM', THIRD, 'GPUS_BUSY']);

  expect(await owner.recover()).toMatchObject({ running: ['a', 'a.b'], warnings: [] });
  expect(await gpusOf(owner, 'a.b')).toEqual([FIRST, SECOND]);
  await expect(owner.launch('c', { command: SLEEP, limits: { gpus: 2 } })).rejects.toThrow('all but 1');
  await owner.update('a', { limits: { gpus: 3 } });
  expect(await nested.ask()).toBe('open open open');
  await owner.update('a', { limits: { gpus: 1 } });
  expect([await root.ask(), await take(2)]).toEqual(['EPERM EPERM open', `${FIRST},${SECOND}`]);
  await owner.destroy('a');
  expect(await take(3)).toBe(`${FIRST},${SECOND},${THIRD}`);
});

test('a container that ends while the agent is dead frees its GPUs, and recovery leaves their next holder be', async (context) => {
  fakeGpuNodes(context);
  const { owner, pid } = await launchAndDie({ command: SLEEP, limits: { gpus: 3 } });
  const launcher = parentPidOf(pid);
  process.kill(pid, 'SIGKILL');
  await eventually(() => !isAlive(launcher));
  await containerizer().launch('next', { command: SLEEP, limits: { gpus: 3 } });
  expect(await owner.recover()).toMatchObject({ ended: ['a'], warnings: [] });
  expect(await take(1)).toBe('GPUS_BUSY');
});

test('the claim outlasts the launcher too, and recovery writes it again if it was deleted', async (context) => {
  const { lockDir, prober } = fakeGpuNodes(context);
  const { command, ask } = prober();
  const { owner, pid } = await launchAndDie({ command, limits: { gpus: 2 } });
  const launcher = parentPidOf(pid);
  process.kill(launcher, 'SIGKILL');
  await eventually(() => !isAlive(launcher));
  expect([await ask(), await take(1)]).toEqual(['open open EPERM', THIRD]);
  rmSync(lockDir, { recursive: true });
  await owner.recover();
  expect(await take(1)).toBe(THIRD);
  await owner.update('a', { limits: { gpus: 1 } });
  expect([await ask(), await take(1)]).toEqual(['EPERM open EPERM', FIRST]);
});

test.for([
  [1, 2, 'open open EPERM', THIRD],
  [2, 1, 'EPERM open EPERM', FIRST],
])(
  'an update from %i to %i that a crash cut short is finished',
  async ([from, to, access, free], context) => {
    const { prober } = fakeGpuNodes(context);
    const { command, ask } = prober();
    const { owner } = await launchAndDie(
      { command, limits: { gpus: from } },
      `await agent.update('a', { limits: { gpus: ${to} } });`,
      `[{ name: 'crash', update: die }]`,
    );
    expect((await owner.recover()).warnings).toEqual([]);
    expect([await ask(), await take(1)]).toEqual([access, free]);
  },
);

test('a grant that was recorded but had not taken effect does so at recovery', async (context) => {
  const { prober } = fakeGpuNodes(context);
  const { command, ask } = prober();
  const { owner, checkpoint } = await launchAndDie({ command, limits: { gpus: 1 } });
  const saved = JSON.parse(readFileSync(checkpoint, 'utf8'));
  const pending = { requests: {}, limits: { gpus: 2 } };
  writeFileSync(
    checkpoint,
    JSON.stringify({ ...saved, pending, gpus: { ...saved.gpus, uuids: [FIRST, THIRD] } }),
  );
  await owner.recover();
  expect([await ask(), await take(1), await take(2)]).toEqual(['open EPERM open', SECOND, 'GPUS_BUSY']);
});

test('recovery and other updates need no driver, and a failed GPU update harms nothing', async (context) => {
  const { nvml, prober } = fakeGpuNodes(context);
  const { command, ask } = prober();
  const { owner } = await launchAndDie({ command, limits: { gpus: 1 } });
  nvml.set(`${SCENARIO}\nfail * * 9`);
  await owner.update('a', { limits: { timeout: '1h' } });
  await expect(owner.update('a', { limits: { gpus: 2 } })).rejects.toMatchObject({ code: 'GPU_UNAVAILABLE' });
  expect([await ask(), await gpusOf(owner, 'a')]).toEqual(['open EPERM EPERM', [FIRST]]);
});
