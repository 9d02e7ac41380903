import assert from 'node:assert/strict';
import { run } from 'isometer';

async function plain(number) {
  const { exitCode, stdout } = await run(['sh', '-c', 'cat; sleep 600 & exit 3'], {
    input: `${number}`,
    stdio: 'pipe',
    cgroup: number % 4 !== 0,
  });
  assert.deepEqual([exitCode, `${stdout}`], [3, `${number}`]);
}

async function rejectsWith(code, running) {
  const error = await running.then(
    () => assert.fail(`it did not reject with ${code}`),
    (thrown) => thrown,
  );
  if (error.code !== code) throw error;
}

async function limitedBy(limitation, command, limits) {
  const result = await run(command, { limits, stdio: 'ignore' });
  assert.equal(result.limitation, limitation, JSON.stringify(result));
}

const ENDINGS = [
  () => limitedBy('timeout', ['sleep', '600'], { timeout: '50ms' }),
  () => rejectsWith('ABORT_ERR', run(['sleep', '600'], { signal: AbortSignal.timeout(30), stdio: 'pipe' })),
  () => rejectsWith('COMMAND_NOT_FOUND', run(['/no/such/program'], { stdio: 'pipe' })),
];

const outOfMemory = () => limitedBy('memory', ['tail', '/dev/zero'], { memory: '8M' });

export const runs = ({ canLimit }) => [
  { name: 'runs', pauseMs: 300, round: plain },
  { name: 'runs cut short', pauseMs: 500, round: (number) => ENDINGS[number % ENDINGS.length]() },
  ...(canLimit ? [{ name: 'OOMs', pauseMs: 1500, round: outOfMemory }] : []),
];
