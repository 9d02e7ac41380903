import { readFileSync, writeFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { rangeOf } from '../../lib/cli/report/moments.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { madeUpRecording, summaryOf, targetNote } from '../support/recordings.js';

const HOUR = 3600;

afterEach(() => void vi.unstubAllEnvs());

/** In Berlin, the clocks went from 02:00 to 03:00 on 29 March 2026, and from 03:00 to 02:00 on 25 October. */
function secondsOf(text: string, startedAt: string, endSeconds: number): number {
  vi.stubEnv('TZ', 'Europe/Berlin');
  return rangeOf(text, undefined, { header: { startedAt }, findEndSeconds: () => endSeconds }).fromSeconds;
}

test.for([
  ['90s', '2026-01-10T13:00:00Z', HOUR, 90],
  ['-2m', '2026-01-10T13:00:00Z', HOUR, HOUR - 120],
  ['14:03', '2026-01-10T13:00:00Z', HOUR, 180],
  ['14:03:20.5', '2026-01-10T13:00:00Z', HOUR, 200.5],
  ['13:03Z', '2026-01-10T13:00:00Z', HOUR, 180],
  ['2026-01-10T14:03', '2026-01-10T13:00:00Z', HOUR, 180],
  ['2026-01-10 14:03:01.250', '2026-01-10T13:00:00Z', HOUR, 181.25],
  ['2026-01-10T18:33:00+05:30', '2026-01-10T13:00:00Z', HOUR, 180],
  ['2026-01-10T08:03-0500', '2026-01-10T13:00:00Z', HOUR, 180],
  ['2026-01-11', '2026-01-10T13:00:00Z', HOUR, 10 * HOUR],
  // Across midnight.
  ['0:10', '2026-01-10T22:30:00Z', HOUR, 40 * 60],
  ['23:50', '2026-01-10T22:30:00Z', HOUR, 20 * 60],
  // Outside the recording, it is the nearest such time.
  ['23:55', '2026-01-10T23:05:00Z', 60, -10 * 60],
  ['15:30', '2026-01-10T13:00:00Z', HOUR, 1.5 * HOUR],
  // Across each change of the clocks.
  ['03:10', '2026-03-29T00:30:00Z', HOUR, 40 * 60],
  ['03:10', '2026-10-24T23:30:00Z', 3 * HOUR, 160 * 60],
  ['02:40', '2026-10-25T01:30:00Z', HOUR, 10 * 60],
] as const)('%s in a recording from %s of %d s is second %d', ([text, startedAt, end, seconds]) => {
  expect(secondsOf(text, startedAt, end)).toBe(seconds);
});

test.for([
  ['02:30', '2026-10-25T00:00:00Z', 2 * HOUR, /2026-10-25T02:30:00\+02:00 or 2026-10-25T02:30:00\+01:00/],
  ['14:03', '2026-01-10T13:00:00Z', 30 * HOUR, /more than once.*2026-01-10T14:03.* or 2026-01-11T14:03/],
  ['02:30', '2026-03-29T00:30:00Z', HOUR, /skipped when the clocks went forward/],
  ['2026-03-29T02:30', '2026-03-29T00:30:00Z', HOUR, /skipped when the clocks went forward/],
  ['2026-02-30T10:00', '2026-01-10T13:00:00Z', HOUR, /not a date/],
  ['14:60', '2026-01-10T13:00:00Z', HOUR, /not a time of day/],
  ['14:03+25:00', '2026-01-10T13:00:00Z', HOUR, /not a time/],
  ['90', '2026-01-10T13:00:00Z', HOUR, /--from: "90" is not a time/],
  ['', '2026-01-10T13:00:00Z', HOUR, /not a time/],
] as const)('"%s" in a recording from %s of %d s is refused', ([text, startedAt, end, message]) => {
  expect(() => secondsOf(text, startedAt, end)).toThrow(message);
});

/** A reading each second from 00:00:00 UTC. Its values do not compress, so the file is far longer than a batch. */
const recordingOf = (seconds: number) =>
  madeUpRecording(
    [['level', 'bytes', 'gauge']],
    1,
    [targetNote(0, 'a')],
    Array.from({ length: seconds + 1 }, (_, second) => [second, second, 0, Math.random()]),
  );

test('a time before the end counts from the last whole batch', async () => {
  const file = recordingOf(60_000);
  const flags = ['--from', '-2m', '--to', '-90s'];
  expect(await summaryOf(file, ...flags)).toMatchObject({ fromSeconds: 59_880, toSeconds: 59_910 });
  // A crash has left zeros in place of its end.
  writeFileSync(file, Buffer.concat([readFileSync(file).subarray(0, -2000), Buffer.alloc(2 ** 20)]));
  const { toSeconds } = await summaryOf(file);
  expect(toSeconds).toBeLessThan(60_000);
  expect(await summaryOf(file, ...flags)).toMatchObject({ fromSeconds: toSeconds - 120 });
});

test('a time outside the recording is answered with when that was', async () => {
  const env = { ...process.env, TZ: 'UTC' };
  const { stderr } = await isometer(['report', recordingOf(60), '--from', '01:00'], { env }).ended;
  expect(stderr).toMatch(/no reading matches.*from 2026-01-01 00:00:00.000 to 2026-01-01 00:01:00.000/);
});

test('through a pipe, a time needs its date', async () => {
  const report = (time: string) =>
    startProcess([
      'sh',
      '-c',
      'cat "$0" | "$@"',
      recordingOf(60),
      ...CLI,
      'report',
      '/dev/stdin',
      '--from',
      time,
    ]).ended;
  expect(await report('-10s')).toMatchObject({ code: 125, stderr: expect.stringContaining('a pipe') });
  expect((await report('2026-01-01T00:00:50Z')).stdout).toContain('11 readings');
});
