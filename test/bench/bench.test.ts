import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { bench } from '../../lib/index.js';
import {
  actor,
  cgroupsOwnedBy,
  MiB,
  needCgroups,
  processesWith,
  scratchDirectory,
} from '../support/containers.js';
import { countDescriptors, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { useNvml } from '../support/nvml.js';
import { workload } from '../support/programs.js';

const logOf = (cwd: string) => readFileSync(`${cwd}/log`, 'utf8').trim().split('\n');
const log = (text: string) => `echo ${text} >> log`;
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable('it did not fail'),
    (error) => error,
  );

describe('the order of runs', () => {
  test('hooks surround each run, warm-up included', async () => {
    const cwd = scratchDirectory();
    const hooks = Object.fromEntries(
      ['setup', 'prepare', 'conclude', 'cleanup'].map((name) => [name, log(name)]),
    );
    const { results } = await bench([log('run-$HYPERFINE_ITERATION')], { ...hooks, cwd, warmup: 1, runs: 2 });
    const runs = ['run-warmup-0', 'run-0', 'run-1'].flatMap((run) => ['prepare', run, 'conclude']);
    expect(logOf(cwd)).toEqual(['setup', ...runs, 'cleanup']);
    expect(results[0].times).toHaveLength(2);
  });

  test('each round runs every command once, in an order that the seed repeats', async () => {
    const orderWith = async (seed: number) => {
      const cwd = scratchDirectory();
      await bench(['a', 'b', 'c'].map(log), { cwd, runs: 6, seed });
      return logOf(cwd).join('').match(/.../g);
    };
    const rounds = await orderWith(1);
    expect(rounds.map((round) => [...round].sort().join(''))).toEqual(Array(6).fill('abc'));
    expect(new Set(rounds).size).toBeGreaterThan(1);
    expect(await orderWith(1)).toEqual(rounds);
    expect(await orderWith(2)).not.toEqual(rounds);
  });

  test('commands whose setup differs do not take turns', async () => {
    const cwd = scratchDirectory();
    const options = { cwd, runs: 2, parameters: { v: ['old', 'new'] }, setup: 'echo {v} > checkout' };
    const report = await bench([log('{v}=$(cat checkout)')], options);
    expect(logOf(cwd)).toEqual(['old=old', 'old=old', 'new=new', 'new=new']);
    expect(codesOf(report)).toContain('not-interleaved');
  });

  test('what prepare starts is there for the run', async () => {
    const hooks = { prepare: 'sleep 60 & echo $! > pid', conclude: 'kill $(cat pid)' };
    const { results } = await bench(['kill -0 $(cat pid)'], { ...hooks, cwd: scratchDirectory(), runs: 2 });
    expect(results[0].exit_codes).toEqual([0, 0]);
  });

  test.for([
    [{ minTime: 0 }, 10, 'time'],
    [{ minTime: '1h', maxRuns: 4 }, 4, 'runs'],
    [{ timeBudget: 0, precision: '0.001%' }, 3, 'time'],
    [{ precision: '95%', timeBudget: '1h' }, expect.toSatisfy((runs) => runs >= 35), 'precision'],
  ])('%j stops', async ([options, runs, stoppedBy]) => {
    const report = await bench([['true'], ['true']], options);
    expect([report.results[0].runs.length, report.stoppedBy]).toEqual([runs, stoppedBy]);
    expect(codesOf(report).includes('precision-not-reached')).toBe(options.precision === '0.001%');
  });
});

describe('the environment', () => {
  test.for([{}, { HOME: undefined }])('is ours, with what env changes: %o', async (removed) => {
    const cwd = scratchDirectory();
    const line = log('$ADDED:$PATH:$HOME');
    await bench([line], { cwd, runs: 1, prepare: line, env: { ADDED: 'a', ...removed } });
    const { PATH, HOME = '' } = { ...process.env, ...removed };
    expect(logOf(cwd)).toEqual(Array(2).fill(`a:${PATH}:${HOME}`));
  });

  test.for([{}, { ANY: undefined }])('has the home of the user that it runs as: %o', async (env, context) => {
    need(context, 'root', 'nobody');
    const entry = /^nobody:.*/m.exec(readFileSync('/etc/passwd', 'utf8'));
    const output = `${scratchDirectory()}/out`;
    await bench(['echo $HOME'], { runs: 1, user: 'nobody', cwd: '/', env, output });
    expect(readFileSync(output, 'utf8')).toBe(`${entry[0].split(':')[5]}\n`);
  });
});

describe('figures', () => {
  test('CPU time and its ratio are those of a known workload, with a detached child', async () => {
    const burn = workload('burn');
    const detached = `(${burn} 120 &) | cat`;
    const { results } = await bench([detached], { reference: `${burn} 60`, runs: 5 });
    const [reference, { cpuSeconds }] = results.map(({ metrics }) => metrics);
    expect(reference.cpuSeconds.median).toBeGreaterThan(0.05);
    expect(cpuSeconds.median).toBeGreaterThan(0.11);
    expect(cpuSeconds.versusReference).toMatchObject({
      verdict: 'higher',
      ratio: { value: expect.closeTo(2, 0) },
    });
  });

  test("one run's peak memory does not reach the next", async (context) => {
    needCgroups(context, 'memory');
    const { results } = await bench([actor('hold 64'), ['true']], { runs: 3 });
    expect(Math.min(...results[0].memory_usage_byte)).toBeGreaterThan(64 * MiB);
    expect(results[0].metrics.peakBytes.min).toBeGreaterThan(64 * MiB);
    expect(results[1].metrics.peakBytes.max).toBeLessThan(16 * MiB);
    expect(Math.max(...results[1].memory_usage_byte)).toBeLessThan(16 * MiB);
  });

  test('with no memory cgroup, the total is absent unless sampling is asked for', async () => {
    const metricsWith = async (options) =>
      (await bench([['true']], { runs: 1, cgroup: false, ...options })).results[0];
    const { metrics, method, unavailable } = await metricsWith({});
    expect([metrics.peakBytes, method.rss]).toEqual([undefined, 'largest-process']);
    expect(unavailable['memory.peakBytes']).toMatch(/--interval/);
    expect((await metricsWith({ interval: '10ms' })).metrics.peakBytes.median).toBeGreaterThan(0);
  });

  test('GPU energy is recorded for each run', async () => {
    const others = `proc 0 pid=${process.pid} mem=5`;
    const { statePath } = useNvml(`gpu 0 power=200000 since=${Date.now()}\n${others}`);
    const report = await bench([`echo "proc 0 pid=$$ mem=9" >> ${statePath}; sleep ${isEmulated ? 10 : 2}`], {
      runs: 1,
    });
    const [{ gpuEnergyJoules, wallSeconds }] = report.results[0].runs.map(({ values }) => values);
    // A run that was granted no GPU is measured from when it is first seen on one.
    expect(gpuEnergyJoules / 200).toBeGreaterThan(wallSeconds / 10);
    expect(gpuEnergyJoules / 200).toBeLessThan(wallSeconds + 1);
    expect(codesOf(report)).toContain('gpu-shared');
  });

  test("the shell's start-up is subtracted", async () => {
    const shell = `${scratchDirectory()}/slow-shell`;
    writeFileSync(shell, '#!/bin/sh\ntest -n "$2" && sleep 0.1\nsleep 0.1\nexec sh "$@"\n', { mode: 0o755 });
    const [{ times, runs, metrics }] = (await bench([':'], { shell, runs: 1 })).results;
    const { subtracted } = metrics.wallSeconds;
    expect(subtracted).toBeGreaterThan(0.1);
    expect(times).toEqual([Math.max(runs[0].values.wallSeconds - subtracted, 0)]);
  });

  test("a command's shell is timed with its own options, once for those that share them", async () => {
    const cwd = scratchDirectory();
    writeFileSync(`${cwd}/shell`, `#!/bin/sh\ntest -n "$2" || ${log('$SIDE')}\n`, { mode: 0o755 });
    const commands = ['a', 'b', 'a'].map((SIDE) => ({ command: ':', env: { SIDE } }));
    const { results } = await bench(commands, { cwd, shell: `${cwd}/shell`, runs: 1 });
    const [first, second, third] = results.map(({ metrics }) => metrics.wallSeconds.subtracted);
    expect(logOf(cwd).sort()).toEqual(['a', 'b']);
    expect([second === first, third === first]).toEqual([false, true]);
  });

  test('throttling is pointed out', async (context) => {
    needCgroups(context, 'cpu');
    const report = await bench([[workload('burn'), '30']], { runs: 1, limits: { cpus: 0.05 } });
    expect(report.warnings).toContainEqual(
      expect.objectContaining({ code: 'throttled', label: expect.any(String) }),
    );
  });
});

describe('runs that go wrong', () => {
  const failsThird = 'test $HYPERFINE_ITERATION != 2 || exit 7';

  test('a failure ends the benchmark after conclude and cleanup, and is not counted', async () => {
    const cwd = scratchDirectory();
    const error = await failureOf(
      bench([failsThird], { cwd, conclude: log('conclude'), cleanup: log('cleanup') }),
    );
    expect(error).toMatchObject({
      code: 'BENCHMARK_FAILED',
      message: expect.stringContaining('exited with 7'),
    });
    expect(error.result).toMatchObject({ stoppedBy: 'failure', results: [{ exit_codes: [0, 0] }] });
    expect(error.result.results[0].runs[2]).toMatchObject({ outcome: 'failed', exitCode: 7, counted: false });
    expect(logOf(cwd)).toEqual(['conclude', 'conclude', 'conclude', 'cleanup']);
  });

  test('an ignored failure is counted and marked', async () => {
    const report = await bench([failsThird, 'kill -ABRT $$', 'kill -34 $$'], {
      runs: 3,
      ignoreFailure: true,
    });
    expect(report.results.map(({ exit_codes }) => exit_codes[2])).toEqual([7, 134, 162]);
    expect(report.warnings[0].message).toBe('1 of 3 runs failed with exit code 7: included in the figures.');
    await bench([failsThird], { runs: 3, ignoreFailure: [7] });
    await expect(bench([failsThird], { runs: 3, ignoreFailure: [1] })).rejects.toThrow('exited with 7');
  });

  test('a run that timed out is never counted', async () => {
    const { results } = await bench([['sleep', '60']], {
      runs: 2,
      ignoreFailure: true,
      limits: { timeout: 20 },
    });
    expect(results[0]).toMatchObject({
      mean: null,
      times: [],
      runs: Array(2).fill({ outcome: 'timeout', counted: false }),
    });
    expect(results[0].metrics).toEqual({});
  });

  test('the runs that escaped a limit give no verdict', async () => {
    const erratic = {
      command: ['sh', '-c', 'test $HYPERFINE_ITERATION != 0 || while :; do :; done'],
      limits: { cpuTime: isEmulated ? '1s' : '100ms' },
    };
    for (const [command, reference] of [
      [erratic, ['true']],
      [['true'], erratic],
    ]) {
      const { results, warnings } = await bench([command], { reference, runs: 4, ignoreFailure: true });
      expect(results.map(({ times }) => times.length).sort()).toEqual([3, 4]);
      expect(results[1].metrics.wallSeconds).not.toHaveProperty('versusReference');
      expect(warnings.map(({ message }) => message).join()).toContain('compared with no other');
    }
  });

  test('a run is not counted if it ran out of memory', async (context) => {
    needCgroups(context, 'memory');
    const { message, result } = await failureOf(bench([actor('hold 200')], { limits: { memory: '32M' } }));
    expect(message).toContain('Memory limit exceeded');
    expect(result.results[0].runs).toMatchObject([{ outcome: 'memory', counted: false }]);
  });

  test('a hook that fails is named', async () => {
    await expect(bench(['true'], { prepare: 'exit 3' })).rejects.toThrow(
      'the prepare command "exit 3" exited with 3',
    );
  });

  test('an abort keeps the runs made so far', async () => {
    const controller = new AbortController();
    const onProgress = ({ runs }) => runs === 4 && controller.abort();
    const error = await failureOf(bench([['true']], { runs: 100, signal: controller.signal, onProgress }));
    expect(error).toMatchObject({ name: 'AbortError', result: { stoppedBy: 'interrupt' } });
    expect(error.result.results[0].times).toHaveLength(4);
  });
});

describe('unruly commands', () => {
  test.for(['null', 'pipe'])('1 GB of output to %s does not pile up', async (output) => {
    const program = nodeProgram(`
      await isometer.bench(['true'], { runs: 1 });
      const before = process.resourceUsage().maxRSS;
      await isometer.bench(['head -c 1G /dev/zero'], { runs: 1, output: '${output}' });
      console.log((process.resourceUsage().maxRSS - before) * 1024);`);
    const { code, stdout } = await startProcess(program).ended;
    expect(code).toBe(0);
    expect(Number(stdout)).toBeLessThan(100 * MiB);
  });

  test('standard input is empty, or a file from its start each time', async () => {
    const cwd = scratchDirectory();
    const [input, output] = [`${cwd}/in`, `${cwd}/out`];
    writeFileSync(input, 'line\n');
    await bench(['cat >> log'], { cwd, runs: 2 });
    await bench(['tee -a log'], { cwd, runs: 2, input, output });
    expect([logOf(cwd), readFileSync(output, 'utf8')]).toEqual([['line', 'line'], 'line\n']);
  });

  test('a daemon that holds the output is killed before the next run', async () => {
    const cwd = scratchDirectory();
    const seconds = `600.${process.pid}`;
    const command = `! kill -0 $(cat pid) && { setsid sleep ${seconds} & echo $! > pid; }`;
    await bench(['true'], { runs: 1, output: 'pipe' });
    const descriptors = countDescriptors();
    const report = await bench([command], { cwd, runs: 3, output: 'pipe' });
    expect(codesOf(report)).toContain('leftover-processes');
    expect([processesWith(seconds), cgroupsOwnedBy(process.pid)]).toEqual([[], []]);
    expect(countDescriptors()).toBe(descriptors);
  });
});

test.for([
  [{ run: 3 }, /Did you mean "runs"/],
  [{ runs: 0 }, /runs: "0" is not a whole number from 1/],
  [{ runs: 5, precision: '1%' }, /exact count/],
  [{ minRuns: 5, maxRuns: 4 }, /above max runs/],
  [{ precision: 5 }, /not a percentage/],
  [{ limits: { memory: 'lots' } }, /not a size/],
  [{ parameters: { n: { from: 3, to: 1 } } }, /empty/],
  [{ parameters: { n: { from: 0, to: 1.5 } } }, /needs a step/],
  [{ parameters: { n: { from: 0, to: 1e9 } } }, /too many/],
  [{ shell: 'none', prepare: 'echo "open' }, /cannot split/],
  [{ gate: { wall: '5%' } }, /baseline or a reference/],
  [{ gate: { wal: '5%' }, reference: 'true' }, /Did you mean "wall"/],
])('%j is refused before anything runs', async ([options, message]) => {
  const cwd = scratchDirectory();
  await expect(bench(['true'], { ...options, cwd, setup: 'touch log' })).rejects.toThrow(message);
  expect(existsSync(`${cwd}/log`)).toBe(false);
});

test('bench() loads no YAML, schema or chart code unless it needs it', async () => {
  const hook = `export function load(url, context, next) {
    if (/node_modules.(yaml|zod|uplot|commander)/.test(url)) throw new Error('loaded ' + url);
    return next(url, context);
  }`;
  const register = `import { register } from 'node:module'; register(${JSON.stringify(`data:text/javascript,${hook}`)});`;
  const [node, ...args] = nodeProgram(`
    await isometer.bench(['true'], { runs: 1 });
    console.log('ran');
    await isometer.bench(['true'], { baseline: 'none' });`);
  const ended = startProcess([
    node,
    '--import',
    `data:text/javascript,${encodeURIComponent(register)}`,
    ...args,
  ]).ended;
  expect(await ended).toMatchObject({ stdout: 'ran\n', stderr: expect.stringMatching(/loaded .*zod/) });
});
