import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { EMPTY_CHUNK } from '../../lib/profile/chunk.js';
import { END_OF_STREAM } from '../../lib/recording/format.js';
import { comparisonsOf, parseExpression } from '../../lib/recording/trigger/expression.js';
import { SeriesCondition } from '../../lib/recording/trigger/series-condition.js';
import { Trigger } from '../../lib/recording/trigger/trigger.js';
import { RecordingWriter } from '../../lib/recording/writer.js';
import { startActor } from '../support/actor.js';
import { scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { readRecording, scratchFile, summaryOf, targetNote } from '../support/recordings.js';

const TICK = 0.004;
const COLUMNS = [
  ['cpu.userSeconds', 'seconds', 'counter'],
  ['cpu.systemSeconds', 'seconds', 'counter'],
  ['memory.currentBytes', 'bytes', 'gauge'],
  ['memory.rssBytes', 'bytes', 'gauge'],
  ['memory.oomKills', 'count', 'counter'],
  ['io.writeBytes', 'bytes', 'counter'],
  ['threads', 'count', 'gauge'],
  ['gpuDevice.temperatureCelsius', 'celsius', 'gauge'],
  ['gpuDevice.utilizationPercent', 'percent', 'gauge'],
  ['perf.task_clock', 'ms', 'counter'],
];

const headerAt = (intervalSeconds: number, columns = COLUMNS) => ({
  startedAt: '2026-01-01T00:00:00.000Z',
  host: 'host',
  cpus: 8,
  tickSeconds: TICK,
  columns: columns.map(([name, unit, kind]) => ({ name, unit, kind, intervalSeconds, hasCoverage: false })),
});

const reading = (seconds: number, values: Record<string, number>, id = 0) => ({
  type: 'readings',
  length: 1,
  timeSeconds: Float64Array.of(seconds),
  ticks: Float64Array.of(seconds),
  targetIds: Uint32Array.of(id),
  columns: Object.fromEntries(Object.entries(values).map(([name, value]) => [name, Float64Array.of(value)])),
  coverage: {},
});

function marksOf(expression: string, header, entries) {
  const condition = new SeriesCondition(parseExpression(expression), header, 1);
  return entries.flatMap((entry) => condition.check(entry));
}

const savedBeside = (file: string) =>
  readdirSync(dirname(file))
    .filter((name) => /\.trigger-\d/.test(name))
    .sort()
    .map((name) => join(dirname(file), name));

describe('an expression', () => {
  const read = (text: string) => {
    const expression = parseExpression(text);
    const [{ series, threshold }] = comparisonsOf(expression, headerAt(0.1));
    return [series.name, expression.operator, threshold, expression.forSeconds];
  };

  test.for([
    ['cpu>90% for 200ms', 'cpu', '>', 0.9, 0.2],
    ['  CPU > 250 %  FOR 1m 30s ', 'cpu', '>', 2.5, 90],
    ['memory>2G', 'memory.currentBytes', '>', 2 ** 31, 0],
    ['memory.rssbytes <= 1.5 MiB', 'memory.rssBytes', '<=', 1.5 * 2 ** 20, 0],
    ['io.writeBytes>10M/s for 1s', 'io.writeBytes', '>', 10 * 2 ** 20, 1],
    ['threads>=2k', 'threads', '>=', 2000, 0],
    ['memory.oomKills>0', 'memory.oomKills', '>', 0, 0],
    ['gpuDevice.temperatureCelsius>85°C', 'gpuDevice.temperatureCelsius', '>', 85, 0],
    ['gpuDevice.utilizationPercent<5%', 'gpuDevice.utilizationPercent', '<', 5, 0],
    ['perf.task_clock>50%', 'perf.task_clock', '>', 0.5, 0],
  ])('%s is read in the unit of its series', ([text, ...expected]) => {
    expect(read(text as string)).toEqual(expected);
  });

  test.for([
    ['cpu', /in quotes so that the shell/],
    ['cpu=90%', /is not a condition/],
    ['cpu>90% and memory>1G', /is not a condition/],
    ['cpu>90', /"90" is not a value of cpu. Give one such as 90%/],
    ['cpu>90% for 200', /"200" is not a duration/],
    ['memory>50%', /"50%" is not a size/],
    ['memory>2G/s', /is not a size/],
    ['threads>-1', /is not a value of threads/],
    ['memroy>1G', /Did you mean "memory"/],
    ['io.busySeconds>90%', /Add perDisk to --metrics/],
    ['perf.cycles>1G', /Add its event with --events/],
  ] as const)('%s is refused with the fix', ([text, message]) => {
    expect(() => read(text)).toThrow(message);
  });
});

describe('a condition on CPU time', () => {
  /** `bursts` are `[from, to, cores]`. The time is added at ticks, and the host's is also rounded down to 10 ms. */
  function fired(expression: string, interval: number, bursts: number[][], kind = 'tree') {
    const usedBy = (seconds: number) =>
      bursts.reduce((sum, [from, to, cores]) => sum + cores * Math.max(Math.min(seconds, to) - from, 0), 0);
    const floor = (value: number, step: number) => Math.floor(value / step) * step;
    const timeSeconds = Float64Array.from({ length: 6 / interval }, (_, index) => index * interval * 1.003);
    const halves = timeSeconds.map((seconds) => usedBy(floor(seconds, TICK)) / 2);
    const part = (offset: number) =>
      kind === 'host' ? halves.map((half) => floor(half + offset, 0.01)) : halves;
    const { length } = timeSeconds;
    const columns = { 'cpu.userSeconds': part(0), 'cpu.systemSeconds': part(0.003) };
    const entries = [
      { ...targetNote(0, 'a'), kind },
      { type: 'readings', length, timeSeconds, targetIds: new Uint32Array(length), columns },
    ];
    return marksOf(expression, headerAt(interval), entries).map(({ toSeconds }) => toSeconds);
  }

  const CASES = [0.001, 0.01, 0.1].flatMap((interval) =>
    ['tree', 'host'].map((kind) => [interval, kind] as const),
  );

  test.for(CASES)('is not misled by the ticks, at %d s for a %s', ([interval, kind]) => {
    const at = (expression: string, ...bursts: number[][]) => fired(expression, interval, bursts, kind);
    const [seconds, ...later] = at('cpu>90% for 200ms', [1, 5, 1]);
    expect(seconds).toBeGreaterThan(1.19);
    expect(seconds).toBeLessThan(kind === 'host' ? 1.55 : 1.35);
    expect(later).toEqual([]);
    expect(at('cpu>100%', [1, 5, 1])).toEqual([]);
    expect(at('cpu>400%', [1, 5, 4])).toEqual([]);
    expect(at('cpu>90%', [1, 5, 0.89])).toEqual([]);
    expect(at('cpu<90%', [0, 7, 0.91])).toEqual([]);
    // Its mean over 400 ms is above the threshold, but it does not last.
    expect(at('cpu>90% for 400ms', [1, 1.1, 8])).toEqual([]);
    expect(at('cpu<10% for 1s', [0, 2, 1])).toEqual([expect.closeTo(3.05, 0.5)]);
  });

  test('fires once for an episode with dips, and again after a quiet second', () => {
    const bursts = [
      [0.5, 1, 1],
      [1.5, 2, 1],
      [2.5, 3, 1],
      [4.2, 5, 1],
    ];
    expect(fired('cpu>90% for 200ms', 0.01, bursts)).toEqual([
      expect.closeTo(0.7, 1),
      expect.closeTo(4.4, 1),
    ]);
  });
});

describe('a condition', () => {
  const levels = (values: number[]) => [
    targetNote(0, 'a'),
    ...values.map((value, seconds) => reading(seconds, { threads: value })),
  ];
  const timesOf = (expression: string, values: number[]) =>
    marksOf(expression, headerAt(1), levels(values)).map(({ fromSeconds, toSeconds }) => [
      fromSeconds,
      toSeconds,
    ]);

  test('holds for each target by itself, and names the one that fired', () => {
    const entries = [targetNote(0, '/a'), { ...targetNote(1, 'node'), pid: 42 }];
    for (const seconds of [0, 1, 2, 3])
      entries.push(
        reading(seconds, { 'memory.currentBytes': seconds % 2 ? 0 : 2 ** 32 }, 0),
        reading(seconds, { 'memory.rssBytes': seconds > 0 ? 3 * 2 ** 30 : 0 }, 1),
      );
    expect(marksOf('memory>2G for 2s', headerAt(1), entries)).toEqual([
      {
        fromSeconds: 1,
        toSeconds: 3,
        text: expect.stringMatching(/^memory>2G for 2s: node \(42\) had memory.rssBytes at 3(\.0+)? GiB$/),
      },
    ]);
  });

  test('takes an absent value for nothing: it does not fire, count as time, or end an episode', () => {
    expect(timesOf('threads<5', [9, NaN, NaN, 9])).toEqual([]);
    expect(timesOf('threads>5 for 3s', [9, NaN, NaN, NaN, 9, 0])).toEqual([]);
    expect(timesOf('threads>5', [9, NaN, NaN, NaN, 9, 9])).toEqual([[0, undefined]]);
  });

  test('tells > from >=', () => {
    expect([timesOf('threads>5', [5]), timesOf('threads>=5', [5])]).toEqual([[], [[0, undefined]]]);
  });

  test('takes no rate from a counter that was reset', () => {
    const entries = [5e9, 6e9, 0, 1e9].map((bytes, seconds) => reading(seconds, { 'io.writeBytes': bytes }));
    expect(marksOf('io.writeBytes<1M', headerAt(1), [targetNote(0, 'a'), ...entries])).toEqual([]);
  });

  test("sees what happened in a target's last instant", () => {
    const entries = [0, 1, 1.01].map((seconds) =>
      reading(seconds, { 'memory.oomKills': seconds > 1 ? 1 : 0 }),
    );
    const ended = { type: 'ended', timeSeconds: 2, id: 0 };
    expect(marksOf('memory.oomKills>0', headerAt(1), [targetNote(0, 'a'), ...entries, ended])).toMatchObject([
      { toSeconds: 1.01 },
    ]);
  });

  test('follows children only for a series that their parent lacks', () => {
    const { columns } = headerAt(1, [['fileSystem.availableBytes', 'bytes', 'gauge'], COLUMNS[6]]);
    const header = { ...headerAt(1), children: [{ kind: 'filesystem', columns }] };
    const entries = [
      targetNote(0, 'host'),
      { ...targetNote(1, '/var'), parent: 0 },
      { ...reading(0, { 'fileSystem.availableBytes': 0, threads: 9 }, 1), childKind: 'filesystem' },
    ];
    expect(marksOf('fileSystem.availableBytes<1G', header, entries)[0].text).toMatch(/host \/ \/var had/);
    expect(marksOf('threads>1', header, entries)).toEqual([]);
  });
});

describe('a trigger', () => {
  const [KEEP, AFTER] = [4, 3];

  /** A reading each second, which fires at `firings`. Stacks come two seconds late. */
  async function start(file: string, settings = {}, startedAt = '2026-01-01T00:00:00.000Z') {
    const profile = {
      event: 'cpu-clock',
      unit: 'nanoseconds',
      rateHz: 1,
      follows: 'tasks',
      stackBytes: 8,
      unavailable: {},
    };
    const header = { ...headerAt(1, [COLUMNS[6]]), startedAt, profile };
    const writer = new RecordingWriter(file, header, { keepSeconds: KEEP, replace: true, isPrivate: true });
    const warnings = [];
    const trigger = new Trigger(
      writer,
      header,
      [new SeriesCondition(parseExpression('threads>1'), header, 1)],
      { afterSeconds: AFTER, maxFiles: 10, maxBytes: 2 ** 30, ...settings },
      { fired() {}, saved() {}, warn: (message) => warnings.push(message) },
    );
    await writer.opened;
    trigger.write([targetNote(0, 'a')], 0);
    return { writer, trigger, warnings };
  }

  async function play(file: string, seconds: number, firings: number[], ...options) {
    const { writer, trigger, warnings } = await start(file, ...options);
    for (let now = 0; now <= seconds; now++) {
      const stacks = {
        type: 'stacks',
        timeSeconds: now,
        ...EMPTY_CHUNK,
        fromSeconds: now - 3,
        toSeconds: now - 2,
        lost: 0,
      };
      trigger.write([reading(now, { threads: firings.includes(now) ? 2 : 1 }), stacks], now);
      await writer.flushed();
      await trigger.flushed();
    }
    writer.write([{ type: 'stopped', timeSeconds: seconds }], seconds);
    await writer.finish();
    await trigger.close();
    return warnings;
  }

  function contentOf(file: string) {
    const { entries, warning } = readRecording(file);
    const ofType = (wanted: string) => entries.filter(({ type }) => type === wanted);
    const times = ofType('readings').flatMap(({ timeSeconds }) => [...timeSeconds]);
    expect(times).toEqual(times.map((_, index) => times[0] + index));
    expect([warning, entries[0].name, ofType('stopped').length]).toEqual([undefined, 'a', 1]);
    expect(readFileSync(file).subarray(-END_OF_STREAM.length)).toEqual(END_OF_STREAM);
    return {
      from: times[0],
      to: times.at(-1),
      stacksTo: ofType('stacks').at(-1)?.toSeconds,
      marks: ofType('mark').map(({ fromSeconds }) => fromSeconds),
    };
  }

  test.for([20, 21, 22, 23])(
    'that fires at %d s saves the time before and after, with the late stacks',
    async (at) => {
      const file = scratchFile('a.arrows');
      expect(await play(file, 50, [at])).toEqual([]);
      const saved = join(dirname(file), `a.trigger-20260101T0000${at}.000Z.arrows`);
      expect(readdirSync(dirname(file)).sort()).toEqual(['a.arrows', basename(saved)]);
      const { from, to, stacksTo, marks } = contentOf(saved);
      expect(from).toBeLessThanOrEqual(at - KEEP);
      expect(from).toBeGreaterThanOrEqual(at - 2 * KEEP);
      expect([to, stacksTo, marks]).toEqual([at + AFTER + 2, at + AFTER, [at]]);
      expect(statSync(saved).mode & 0o777).toBe(0o600);
    },
  );

  test('gives each of many firings its time before and after, and the recording still forgets', async () => {
    const file = scratchFile('a.arrows');
    const firings = Array.from({ length: 16 }, (_, index) => 10 + 2 * index);
    const { writer, trigger } = await start(file, { maxFiles: 100 });
    for (let now = 0; now < 50; now++) {
      const stacks = {
        type: 'stacks',
        timeSeconds: now,
        ...EMPTY_CHUNK,
        fromSeconds: now - 1,
        toSeconds: now,
        lost: 0,
      };
      trigger.write([reading(now, { threads: firings.includes(now) ? 2 : 1 }), stacks], now);
      await writer.flushed();
      // Each pair of firings shares a file, which is due when the time after the second is over.
      const due = firings.filter((at, index) => index % 2 === 1 && at + AFTER <= now).length;
      await eventually(() => savedBeside(file).length === due);
      const [first] = readRecording(file).entries.filter(({ type }) => type === 'readings');
      expect(now - first.timeSeconds[0]).toBeLessThanOrEqual(2 * (KEEP + 2 * AFTER));
    }
    writer.close();
    const contents = savedBeside(file).map(contentOf);
    const isCovered = (at: number) =>
      contents.some(({ from, to, marks }) => from <= at - KEEP && to >= at + AFTER && marks.includes(at));
    expect(firings.filter(isCovered)).toEqual(firings);
  });

  test('saves what there is when the recording ends in the time after', async () => {
    const file = scratchFile('a.arrows');
    await play(file, 11, [10]);
    expect(savedBeside(file).map(contentOf)).toMatchObject([{ to: 11, marks: [10] }]);
  });

  test('saves its file when no more readings come', async () => {
    const file = scratchFile('a.arrows');
    const { writer, trigger } = await start(file);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    trigger.write([reading(0, { threads: 2 })], 0);
    vi.advanceTimersByTime(60_000).useRealTimers();
    await eventually(() => savedBeside(file).length > 0);
    writer.close();
    expect(savedBeside(file).map(contentOf)).toMatchObject([{ marks: [0] }]);
  });

  test('deletes the oldest files at either bound, those of earlier runs too, and nothing else', async () => {
    const file = scratchFile('a.arrows');
    const others = ['a.trigger-notes.arrows', 'b.trigger-20200101T000000.000Z.arrows'];
    for (const name of others) writeFileSync(join(dirname(file), name), 'kept');
    const onDay = (day: number, settings) => play(file, 1, [1], settings, `2026-01-0${day}T00:00:00.000Z`);
    const days = () =>
      savedBeside(file)
        .flatMap((path) => /a\.trigger-2026010(\d)/.exec(path)?.[1] ?? [])
        .join();
    for (const day of [1, 2, 3, 4]) await onDay(day, { maxFiles: 3 });
    expect(days()).toBe('2,3,4');
    const { size } = statSync(savedBeside(file)[0]);
    await onDay(5, { maxBytes: 2.5 * size });
    expect(days()).toBe('4,5');
    expect(await onDay(6, { maxBytes: size / 2 })).toEqual([
      expect.stringMatching(/not saved.*--trigger-max-disk/),
    ]);
    expect(days()).toBe('4,5');
    expect(readdirSync(dirname(file))).toEqual(expect.arrayContaining(others));
  });

  test('warns of a file that cannot be written, and the recording goes on', async () => {
    const file = scratchFile('a.arrows');
    mkdirSync(join(dirname(file), 'a.trigger-20260101T000001.000Z.arrows'));
    expect(await play(file, 30, [1, 20])).toEqual([expect.stringMatching(/not saved: EISDIR/)]);
    expect(readdirSync(dirname(file))).toHaveLength(3);
    expect(contentOf(savedBeside(file)[1]).marks).toEqual([20]);
    expect(contentOf(file).to).toBe(30);
  });
});

describe('record --trigger', () => {
  test('adds its metric, and saves a whole file although the target dies, or Ctrl-C comes, in the time after', async () => {
    const tree = startActor('say cue fork [ hold 64 say stay ] stay');
    await tree.said();
    const recorders = [0, 1].map(() => {
      const file = scratchFile('a.arrows');
      const triggers = [
        '--trigger',
        'memory > 50M',
        '--trigger',
        'gpuDevice.powerWatts<1kW',
        '--trigger-after',
        '1h',
      ];
      const flags = ['--pid', `${tree.pid}`, '-m', 'cpu', '--processes', '--keep', '1m', '-o', file];
      return { file, ...isometer(['record', ...flags, ...triggers]) };
    });
    const allSay = (text: string) =>
      eventually(() => recorders.every(({ output }) => output.stderr.includes(text)));
    await allSay('Recording');
    tree.cue();
    const child = await tree.said();
    await allSay('Triggered at');
    recorders[0].child.kill('SIGINT');
    await recorders[0].ended;
    await tree.stop();
    for (const { file, ended } of recorders) {
      const { code, stderr } = await ended;
      const [saved, ...more] = savedBeside(file);
      expect([code, more]).toEqual([0, []]);
      expect(stderr).toContain(`Saved ${saved}`);
      expect(stderr).toMatch(
        /"gpuDevice.powerWatts<1kW" cannot fire while no target has a value of \S+ \(.+\)/,
      );
      const { finished, marks, processes, warnings } = await summaryOf(saved);
      expect([finished, warnings, statSync(saved).mode & 0o777]).toEqual([true, [], 0o600]);
      expect(marks).toMatchObject([
        { text: expect.stringContaining(`memory > 50M: actor (${tree.pid}) had`) },
      ]);
      expect(processes.busiest.map(({ pid }) => pid)).toContain(child);
    }
    const page = scratchFile('a.html');
    const { stdout } = await isometer(['report', savedBeside(recorders[0].file)[0], '--html', page]).ended;
    expect(stdout).toMatch(/^mark at [\d.]+ s \([\d:.]+\): memory > 50M: actor/m);
    expect(readFileSync(page, 'utf8')).toContain(`actor (${tree.pid}) had memory.rssBytes`);
  });

  test('leaves the last of a disk to the recording', async (context) => {
    need(context, 'mounts');
    const script = 'mount -t tmpfs -o size=12k tmpfs "$0" && cd "$0" && "$@" && ls';
    const flags = [
      '--host',
      '-m',
      'memory',
      '--keep',
      '1m',
      '-d',
      '200ms',
      '-o',
      'a.arrows',
      '--trigger',
      'memory>1',
    ];
    const command = [
      'unshare',
      '--mount',
      'sh',
      '-c',
      script,
      scratchDirectory(),
      ...CLI,
      'record',
      ...flags,
    ];
    expect(await startProcess(command).ended).toMatchObject({
      code: 0,
      stdout: 'a.arrows\n',
      stderr: expect.stringMatching(/was not saved: .* are left for the recording/),
    });
  });

  test.for([
    [['--trigger', 'cpu>90%'], /needs --keep/],
    [['--keep', '1s', '--trigger-after', '1s'], /need a condition/],
    [['--keep', '1s', '--trigger', 'cpu>90%', '--trigger-max-files', '0'], /Give 1 or more/],
    [['--keep', '1s', '--trigger', 'memory.limitHits>0'], /It needs --cgroup, --under or --all/],
    [['--keep', '1s', '--trigger', 'perf.cycles>1G'], /with --events/],
  ] as const)('refuses %j before it touches a file', async ([flags, message]) => {
    const file = scratchFile('a.arrows');
    const { code, stderr } = await isometer(['record', '--host', '-o', file, ...flags]).ended;
    expect([code, stderr, readdirSync(dirname(file))]).toEqual([125, expect.stringMatching(message), []]);
  });
});
