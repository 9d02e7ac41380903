// An output that takes nothing holds up no limit and no signal.
import { closeSync, constants, existsSync, openSync, writeSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { AgentClient } from '../../lib/agent/client.js';
import { cpuSeconds, scratchDirectory, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { scratchFifo, scratchFile, summaryOf } from '../support/recordings.js';

const SELF = ['--pid', `${process.pid}`, '--no-descendants'];

/** It has a reader that never reads, and no room. */
function fullFifo(): string {
  const path = scratchFifo();
  const fd = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  onTestFinished(() => closeSync(fd));
  expect(() => {
    for (;;) writeSync(fd, Buffer.alloc(4096));
  }).toThrow(/EAGAIN/);
  return path;
}

test('run holds its CPU limit, and still writes its result and its page', async () => {
  const html = scratchFile('a.html');
  const flags = ['--record', fullFifo(), '--html', html, '--cpu-time', '300ms', '--json', '-'];
  const { code, stdout, stderr } = await isometer(['run', ...flags, '--', ...sh('while :; do :; done')])
    .ended;
  const result = JSON.parse(stdout);
  expect([code, result.limitation, existsSync(html)]).toEqual([125, 'cpu-time', true]);
  expect(cpuSeconds(result)).toBeLessThan(1);
  expect(stderr).toMatch(/gave up writing .*fifo: it is not keeping up\. Readings not written: [1-9]/);
});

test('run passes a signal on while its FIFO has no reader', async () => {
  const started = scratchFile('started');
  const command = sh(`touch ${started}; exec sleep 60`);
  const { child, ended } = isometer(['run', '--record', scratchFifo(), '--json', '-', '--', ...command]);
  await eventually(() => existsSync(started));
  child.kill('SIGTERM');
  const { code, stdout, stderr } = await ended;
  expect([code, JSON.parse(stdout).signal]).toEqual([125, 'SIGTERM']);
  expect(stderr).toContain('this FIFO has no reader');
});

test('record ends after --duration while its FIFO has no reader', async () => {
  expect(await isometer(['record', ...SELF, '-d', '100ms', '-o', scratchFifo()]).ended).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/this FIFO has no reader\. Readings not written: [1-9]/),
  });
});

test('record ends at a signal while its FIFO is full', async () => {
  const { child, ended } = isometer(['record', ...SELF, '-o', fullFifo()]);
  await new Promise((resolve) => child.stderr.once('data', resolve));
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 125, stderr: expect.stringContaining('not keeping up') });
});

test('record goes on while its standard error is full', async () => {
  const file = scratchFile('a.arrows');
  const args = ['record', ...SELF, '-i', '10ms', '-d', '200ms', '-o', file];
  const { ended } = startProcess(['sh', '-c', 'exec "$@" 2>"$0"', fullFifo(), ...CLI, ...args]);
  expect((await ended).code).toBe(0);
  expect(await summaryOf(file)).toMatchObject({ warnings: [], cost: expect.anything() });
});

test('a FIFO that is read gets a whole recording', async () => {
  const [fifo, copy] = [scratchFifo(), scratchFile('copy.arrows')];
  const reader = startProcess(['sh', '-c', 'cat "$0" >"$1"', fifo, copy]);
  expect((await isometer(['record', ...SELF, '-i', '1ms', '-d', '300ms', '-o', fifo]).ended).code).toBe(0);
  await reader.ended;
  expect(await summaryOf(copy)).toMatchObject({ warnings: [], cost: expect.anything() });
});

test('the agent serves and stops while its log is not being read', async () => {
  const workDir = scratchDirectory();
  const args = ['agent', '--work-dir', workDir, '--port', '0', '--watch-cgroups', 'none'];
  const { child, ended } = startProcess(['sh', '-c', 'exec "$@" 2>"$0"', fullFifo(), ...CLI, ...args]);
  const client = await AgentClient.find({ workDir });
  await eventually(() => client.call('GET_VOLUMES').catch(() => false));
  child.kill('SIGTERM');
  expect((await ended).code).toBe(0);
});
