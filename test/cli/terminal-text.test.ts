// Users' text reaches a terminal only as text, and a file as it is.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { madeUpRecording, scratchFile, targetNote } from '../support/recordings.js';

const NAME = 'a\x1b[2J\x9b2J\u202eb';
const hasControls = (text: string) => ['\x1b', '\x9b', '\u202e'].some((control) => text.includes(control));

async function onTerminal(...args: string[]): Promise<string> {
  const { stdout } = await startProcess([workload('in-terminal'), ...CLI, ...args]).ended;
  expect(hasControls(stdout), stdout).toBe(false);
  return stdout;
}

const recording = () =>
  madeUpRecording(
    [['level', 'bytes', 'gauge']],
    1,
    [targetNote(0, NAME)],
    [
      [0, 0, 0, 1],
      [1, 1, 0, 2],
    ],
  );

test.for(['-', '/dev/tty'])('CSV written to %s is escaped', async (path) => {
  expect(await onTerminal('report', recording(), '-q', '--csv', path)).toContain(
    String.raw`a\x1b[2J\u009b2J\u202eb`,
  );
});

test('a file keeps the true text', async () => {
  const csv = scratchFile('a.csv');
  await isometer(['report', recording(), '--csv', csv]).ended;
  expect(readFileSync(csv, 'utf8')).toContain(NAME);
});

test("report's JSON still holds the name", async () => {
  expect(JSON.parse(await onTerminal('report', recording(), '--json', '-')).targets[0].name).toBe(NAME);
});

test("run's JSON still holds the command", async () => {
  expect(JSON.parse(await onTerminal('run', '-q', '--json', '-', 'true', NAME)).command[1]).toBe(NAME);
});

test("top's JSON still holds the name", async () => {
  const { pid, said } = startActor(`name ${Buffer.from(NAME).toString('hex')} say stay`);
  await said();
  const lines = await onTerminal('top', '--json', '-n', '1', '-i', '100ms', '--pid', `${pid}`);
  expect(JSON.parse(lines.split('\n')[0]).name).toBe(NAME);
});

test.for([[[NAME]], [[`--${NAME}`]], [['run', `--${NAME}`]], [['report', NAME]]])(
  'the error for %j is escaped',
  async ([args]) => {
    expect(await onTerminal(...args)).toContain(String.raw`a\x1b[2J`);
  },
);
