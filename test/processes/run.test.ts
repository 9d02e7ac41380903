import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startRun } from '../../lib/containers/run.js';
import { run } from '../../lib/index.js';
import { ProcessWatch } from '../../lib/sampling/processes.js';
import { actor, cpuSeconds, MiB, scratchDirectory, sh } from '../support/containers.js';
import { AS_NOBODY } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

const sum = (values: number[]) => values.reduce((all, value) => all + (value || 0), 0);

/** Between them, these use each method that the machine has. */
const CALLERS: Record<string, (context) => string[]> = {
  'this user': () => [],
  'a plain user'(context) {
    need(context, 'other-users');
    return AS_NOBODY;
  },
  'a user who may only poll': () => [workload('forbid-calls'), 'perf_event_open,bpf'],
};

describe.for(Object.keys(CALLERS))('for %s', (who) => {
  async function runAs(context, command: string[], ...flags: string[]) {
    const words = [...CALLERS[who](context), ...CLI, 'run', '--processes', '--json', '-', ...flags];
    const env = { ...process.env, ISOMETER_CGROUP_ROOT: '', COLUMNS: '100' };
    const { stdout, stderr } = await startProcess([...words, '--', ...command], { env }).ended;
    return { ...JSON.parse(stdout), summary: stderr };
  }

  test('it names the dear step, the large one, and the one that ran alone', async (context) => {
    const [large, dear] = [actor('hold 60 nap 400'), actor('burn 400')];
    const script = `${large.join(' ')} & sleep 0.4; wait; ${dear.join(' ')}; exit 3`;
    const result = await runAs(context, sh(script));
    const { processTable, processCoverage, wallSeconds, summary } = result;
    const rowOf = (argv: string[]) => processTable.find((row) => `${row.argv}` === `${argv}`);

    expect(result.warnings).toEqual([]);
    expect(Boolean(processCoverage.fallbackReason)).toBe(result.method.processTable !== 'bpf');
    if (who.endsWith('poll')) expect(result.method.processTable).toBe('polling');
    const [first] = processTable;
    expect(first).toMatchObject({ argv: sh(script), startSeconds: 0, endSeconds: wallSeconds, exitCode: 3 });
    expect(rowOf(dear)).toMatchObject({ name: 'actor', parentPid: first.pid });
    expect(rowOf(dear).startSeconds).toBeGreaterThan(0.38);
    expect(rowOf(large).peakRssBytes).toBeGreaterThan(60 * MiB);
    const inRows = sum(processTable.map((row) => row.cpuSeconds));
    expect(inRows + processCoverage.unaccountedCpuSeconds).toBeCloseTo(cpuSeconds(result), 2);

    expect(summary).toMatch(/dearest steps, of 4 processes\n.*\n.*actor burn 400\n/);
    expect(summary).toMatch(/memory at its sampled peak: 6\d\.\d MiB .*\n.*\n.*actor hold 60 nap 400\n/);
    expect(summary).toMatch(/only one step ran[\s\S]*actor burn 400/);
  });

  test("the run's peak is the sum that the table's samples saw", async (context) => {
    const { memory, method, summary } = await runAs(
      context,
      actor('repeat 3 [ fork [ hold 40 nap 500 ] ] reap'),
      '--no-cgroup',
    );
    expect([memory.peakRssBytes / MiB, method.memory]).toEqual([expect.closeTo(124, -1), 'sampled-rss']);
    expect(summary).toContain(`memory at its sampled peak: ${(memory.peakRssBytes / MiB).toFixed(1)} MiB`);
  });

  test('a command that ends at once has its row, and none of the launcher shows in it', async (context) => {
    const result = await runAs(context, ['false', 'now']);
    expect(result.processTable).toMatchObject([
      { name: 'false', argv: ['false', 'now'], exitCode: 1, signal: null, startSeconds: 0 },
    ]);
    expect(result.processTable[0].unavailable ?? {}).not.toHaveProperty('exitCode');
    expect(result.summary).not.toContain('launch');
  });

  test('a process that is left running, and so is killed, has a row', async (context) => {
    const { processTable, leftoverProcesses } = await runAs(context, sh('sleep 600 & sleep 0.3; kill $$'));
    expect([leftoverProcesses, processTable[0].signal]).toEqual([1, 'SIGTERM']);
    const left = processTable.find(({ argv }) => `${argv}` === 'sleep,600');
    expect(left.endSeconds).toBeGreaterThan(0.29);
    expect(left.signal ?? left.unavailable.exitCode).toMatch(/SIGKILL|BPF/);
  });

  test('--no-arguments leaves every command line out', async (context) => {
    const result = await runAs(context, sh('sleep 0.2$((111 * 3)); :'), '--no-arguments');
    expect(result.processTable.map(({ name, argv }) => [name, argv])).toEqual([
      ['sh', undefined],
      ['sleep', undefined],
    ]);
    expect(result.processTable[1].unavailable.argv).toMatch(/left out/);
    expect(result.summary).not.toContain('0.2333');
  });
});

test("the first row leaves out our set-up, as the run's total does", async (context) => {
  need(context, 'bpf-tracing');
  const results = [];
  for (let round = 0; round < 5; round++)
    results.push(await run(['true'], { processTable: true, cgroup: false }));
  const gaps = results.map((result) => Math.abs(result.processTable[0].cpuSeconds - cpuSeconds(result)));
  // rusage is rounded to microseconds. Either may be read just before the process's last switch.
  expect(Math.min(...gaps)).toBeLessThan(5e-6);
});

test('CPU time that polling misses is shown as such', async () => {
  const loop = sh('i=0; while [ $i -lt 200 ]; do /bin/true; i=$((i + 1)); done');
  const forbidding = [workload('forbid-calls'), 'perf_event_open,bpf', ...CLI];
  const { stdout, stderr } = await startProcess([...forbidding, 'run', '--processes', '--json', '-', ...loop])
    .ended;
  const result = JSON.parse(stdout);
  expect(result.processCoverage.unaccountedCpuSeconds).toBeGreaterThan(cpuSeconds(result) / 4);
  expect(stderr).toMatch(/% +\(not in any row\)\n/);
});

test("--json is private only if it holds another user's command line", async (context) => {
  need(context, 'root', 'nobody');
  const path = join(scratchDirectory(), 'result.json');
  const modeAfter = async (...flags: string[]) => {
    writeFileSync(path, '');
    chmodSync(path, 0o644);
    await isometer(['run', '--processes', '--json', path, ...flags, 'sleep', '0.1']).ended;
    expect(JSON.parse(readFileSync(path, 'utf8')).processTable).toHaveLength(1);
    return statSync(path).mode & 0o777;
  };
  expect(await modeAfter('--user', 'nobody')).toBe(0o600);
  expect(await modeAfter('--user', 'nobody', '--no-arguments')).toBe(0o644);
  expect(await modeAfter()).toBe(0o644);
});

test("listeners get every batch, which add up to the run's CPU time, and the result keeps no rows", async () => {
  const batches = [];
  const before = process.hrtime.bigint();
  const processListeners = [(batch, watch) => batches.push({ ...batch, ...watch })];
  const active = await startRun(actor('fork [ burn 100 ] nap 700 reap'), {}, { processListeners });
  const result = await active.result;
  expect(result).not.toHaveProperty('processTable');
  expect(batches.length).toBeGreaterThan(1);
  expect(batches[0].method).toBe(result.method.processTable);
  expect(batches[0].epochNs).toBeGreaterThan(before);
  const spans = batches.flatMap((batch) => batch.spans);
  expect(sum(spans.flatMap((span) => [span.cpuSeconds, span.unseenCpuSeconds]))).toBeCloseTo(
    cpuSeconds(result),
    2,
  );
  const ended = batches.flatMap(({ rows }) => rows).filter(({ endSeconds }) => endSeconds !== undefined);
  expect(ended.map(({ parentId }) => parentId !== undefined).sort()).toEqual([false, true]);
});

describe('a fault of the table leaves the run alone', () => {
  const spy = (object, name) => {
    const made = vi.spyOn(object, name);
    onTestFinished(() => made.mockRestore());
    return made;
  };

  test('when the watch cannot be opened', async () => {
    spy(ProcessWatch, 'open').mockRejectedValue(new Error('too many open files'));
    const result = await run(sh('exit 4'), { processTable: true });
    expect(result).toMatchObject({ exitCode: 4, unavailable: { processTable: 'too many open files' } });
    expect([result.processTable, result.method.processTable]).toEqual([undefined, undefined]);
  });

  test('when records are lost', async () => {
    const { close } = ProcessWatch.prototype;
    spy(ProcessWatch.prototype, 'close').mockImplementation(async function () {
      return { ...(await close.call(this)), lostRecords: 12 };
    });
    const result = await run(['true'], { processTable: true });
    expect(result).toMatchObject({ exitCode: 0, processCoverage: { lostRecords: 12 } });
    expect(result.warnings).toEqual([expect.stringMatching(/^12 .* were lost/)]);
  });
});

test('a run that does not ask has no table, and bad options are refused', async () => {
  expect(JSON.stringify(await run(['true']))).not.toMatch(/processTable|processCoverage/);
  await expect(run(['true'], { processTable: 'yes' })).rejects.toThrow('processTable must be true or false');
  await expect(run(['no-such-program'], { processTable: true })).rejects.toThrow(/not found/);
});

test.for(Object.keys(CALLERS))('for %s, doctor names the method that a run uses', async (who, context) => {
  const cli = [...CALLERS[who](context), ...CLI];
  const json = async (...words: string[]) =>
    JSON.parse((await startProcess([...cli, ...words]).ended).stdout);
  const { checks } = await json('doctor', '--json', '--no-cgroup');
  const { method } = await json('run', '--no-cgroup', '--processes', '--json', '-', 'true');
  const { status, detail, fix } = checks.find(({ id }) => id === 'measure.processTable');
  expect([status, detail, Boolean(fix)]).toEqual(
    method.processTable === 'bpf' ? ['ok', 'bpf', false] : ['partial', method.processTable, true],
  );
});
