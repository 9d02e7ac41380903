import { describe, expect, test } from 'vitest';
import { formatSpikes } from '../../lib/cli/report/spikes.js';
import {
  analyse,
  cpuOf,
  during,
  PERIOD,
  PROFILE,
  readingsOf,
  spikesOfReadings,
  spikesOfThreads,
  stacksNote,
  TICK,
  uniform,
} from './made-up-spikes.js';

const MIB = 2 ** 20;
const seeds = (count: number) => Array.from({ length: count }, (_, seed) => uniform(seed));
const namesOf = (spikes) => spikes.map((spike) => spike.function?.name);
/** A few functions are common and many are rare, as in real programs. */
const usualWork = (random) =>
  `main;serve;step${Math.floor(40 * random() ** 3)};leaf${Math.floor(8 * random() ** 2)}`;

function expectRange(spike, fromSeconds: number, length: number, slackSeconds: number) {
  expect(Math.abs(spike.fromSeconds - fromSeconds)).toBeLessThanOrEqual(slackSeconds);
  expect(Math.abs(spike.toSeconds - fromSeconds - length)).toBeLessThanOrEqual(slackSeconds);
}

describe('in samples', () => {
  test('random noise gives a false alarm in at most 2% of recordings, at any load', () => {
    const alarms = [0.005, 0.02, 0.1, 0.3, 0.6, 1].flatMap((load) =>
      seeds(50).filter(
        (random) => spikesOfThreads(10, { at: () => random() < load && usualWork(random) }).length > 0,
      ),
    );
    expect(alarms.length).toBeLessThanOrEqual(6);
  });

  test('steady work that comes in short turns, or that processes take in turns, gives none', () => {
    expect(spikesOfThreads(10, { at: (now) => now % 0.1 < 0.02 && 'main;frame' })).toEqual([]);
    expect(spikesOfThreads(10, { at: (now) => (now % 0.04 < 0.03 ? 'main;three' : 'main;one') })).toEqual([]);
    const compilers = Array.from({ length: 40 }, (_, index) => ({
      pid: 100 + index,
      process: 'cc1',
      at: (now) =>
        during(now, index / 4, 0.5) && (during(now, index / 4, 0.1) ? 'main;parse' : 'main;optimize'),
    }));
    expect(spikesOfThreads(10, ...compilers)).toEqual([]);
  });

  test('20 ms are found in a quiet thread and in a busy one, nearly always', () => {
    for (const load of [0.01, 1]) {
      const found = seeds(40).filter((random) => {
        const at = (now) =>
          during(now, 5, 4 * PERIOD) ? 'main;serve;rehash' : random() < load && usualWork(random);
        return namesOf(spikesOfThreads(10, { at })).includes('rehash');
      });
      expect(found.length).toBeGreaterThanOrEqual(38);
    }
  });

  test('each of many stalls is listed with its own time', () => {
    const random = uniform(1);
    for (const load of [0.03, 1]) {
      const at = (now) =>
        during(now % 1, 0.5, 0.2) ? 'main;serve;stall' : random() < load && usualWork(random);
      const spikes = spikesOfThreads(10, { at });
      expect(namesOf(spikes)).toEqual(Array(10).fill('stall'));
      for (const [index, spike] of spikes.entries()) expectRange(spike, index + 0.5, 0.2, PERIOD);
    }
  });

  test("a timer's light work neither hides a stall, nor lengthens it, nor is a spike beside it", () => {
    // The timer takes from 2 to 6 ms of each 100, and calls the same function as the stall.
    for (const [seconds, tickSeconds] of [
      [1.5, 0.002],
      [1.5, 0.004],
      [2.3, 0.002],
      [2.3, 0.006],
      [10, 0.004],
    ]) {
      for (const random of seeds(20)) {
        const [phase, every] = [0.1 * random(), 0.1 + 0.003 * random()];
        const at = (now) =>
          now < 0.06
            ? 'main;init'
            : during(now, seconds / 2, 0.3)
              ? 'main;stall;burn'
              : (now + phase) % every < tickSeconds && 'main;tick;burn';
        const stalls = spikesOfThreads(seconds, { at }).filter(
          ({ fromSeconds, toSeconds }) => fromSeconds < seconds / 2 + 0.3 && toSeconds > seconds / 2 + PERIOD,
        );
        expect(stalls).toMatchObject([{ callers: [{ name: 'main' }, { name: 'stall' }] }]);
        expectRange(stalls[0], seconds / 2, 0.3, 0.12);
      }
    }
  });

  test('a caller that has few of the samples is not listed', () => {
    const at = (now) => during(now, 2, 0.2) && `main;step${Math.floor(now / PERIOD) % 3};copy`;
    expect(spikesOfThreads(5, { at })).toMatchObject([
      { function: { name: 'copy' }, callers: [{ name: 'main' }] },
    ]);
  });

  test('a burst stays whole when its thread has a fifth of a CPU', () => {
    const whole = seeds(40).filter((random) => {
      const at = (now) =>
        during(now, 4, 1) ? random() < 0.2 && 'main;stall' : random() < 0.02 && usualWork(random);
      return `${namesOf(spikesOfThreads(10, { at }))}` === 'stall';
    });
    expect(whole.length).toBeGreaterThanOrEqual(39);
  });

  test('two bursts with no pause between them are two spikes', () => {
    const at = (now) => (during(now, 2, 0.2) ? 'main;render' : during(now, 2.2, 0.08) && 'main;flush');
    expect(namesOf(spikesOfThreads(5, { at }))).toEqual(['render', 'flush']);
  });

  test('overlapping bursts on two threads are two spikes, and the threads of a collection are one', () => {
    const gc =
      'main;alloc@/app/a.js;v8::internal::Heap::CollectGarbage(int);v8::internal::MarkCompactCollector::Mark()';
    const job = 'worker;node::Job::DoThreadPoolWork();PKCS5_PBKDF2_HMAC;sha512';
    const helper = (tid, from) => ({
      tid,
      at: (now) => during(now, from, 0.06) && 'start;v8::internal::ConcurrentMarking::Run()',
    });
    const spikes = spikesOfThreads(
      5,
      { at: (now) => (during(now, 1, 0.2) ? 'main;stall@/app/a.js' : during(now, 3, 0.1) && gc) },
      { tid: 11, at: (now) => during(now, 1.02, 0.2) && job },
      helper(12, 2.98),
      helper(13, 3.03),
    );
    expect(spikes).toMatchObject([
      { thread: { tid: 10 }, function: { name: 'stall' }, isOnEventLoop: true },
      {
        thread: { tid: 11 },
        function: { name: 'node::Job::DoThreadPoolWork()' },
        what: expect.stringContaining('thread-pool'),
      },
      {
        thread: { tid: 10 },
        helpers: 2,
        what: expect.stringContaining('garbage collection'),
        callers: [{ name: 'alloc' }],
      },
    ]);
    expect(spikes[1].isOnEventLoop).toBeUndefined();
  });

  test.for([
    [
      'load',
      'main;emit@node:events;load@/app/a.js;parse@/app/node_modules/y/y.js;Builtins_JsonParse;memcpy@/lib/libc.so.6',
    ],
    ['copy_rows', 'main;copy_rows;memcpy@/lib/libc.so.6'],
    ['inflate', 'main;inflate@/lib/libz.so.1;libz.so.1+0x1a2b@/lib/libz.so.1'],
    [
      'fsync',
      'main;save;fsync@/lib/libc.so.6;syscall_cancel@/lib/libc.so.6;do_syscall_64[k];ext4_sync_file[k]',
    ],
    ['fill', 'main;fill;memset@/lib/libc.so.6;asm_exc_page_fault[k];clear_page[k]'],
  ])('%s is the function to fix', ([name, stack]) => {
    expect(namesOf(spikesOfThreads(5, { at: (now) => during(now, 2, 0.1) && stack }))).toEqual([name]);
  });

  test('a collection is on the main thread even if that mostly waits for its helper', () => {
    const isSampled = (now) => during(now, 2, PERIOD) || during(now, 2.1, PERIOD);
    const spikes = spikesOfThreads(
      5,
      { at: (now) => isSampled(now) && 'node::Start();v8::internal::Heap::CollectGarbage()' },
      { tid: 11, at: (now) => during(now, 2, 0.1) && 'start;v8::internal::ConcurrentMarking::Run()' },
    );
    expect(spikes).toMatchObject([{ thread: { tid: 10 }, helpers: 1, isOnEventLoop: true }]);
  });

  test('a collection is found even if each of its threads has few samples', () => {
    const threads = [0, 1, 2, 3, 4].map((index) => ({
      tid: 10 + index,
      at: (now) =>
        during(now, 2, 0.2) &&
        Math.round(now / PERIOD) % 20 === 4 * index &&
        'main;v8::internal::Sweeper::Run()',
    }));
    expect(spikesOfThreads(5, ...threads)).toMatchObject([
      { helpers: 4, what: expect.stringContaining('garbage') },
    ]);
  });

  test('a change stays whole while its thread gets more and less of a CPU', () => {
    const runs = (now) =>
      during(now, 2.1, 0.15) || during(now, 2.45, 0.15) || Math.round(now / PERIOD) % 3 === 0;
    const at = (now) =>
      runs(now) && (during(now, 2, 0.7) ? 'main;read@/lib/libc.so.6;vfs_read[k]' : 'main;compute');
    const spikes = spikesOfThreads(6, { at });
    expect(spikes).toMatchObject([{ what: expect.stringContaining('user time gave way') }]);
    expectRange(spikes[0], 2, 0.7, 3 * PERIOD);
  });

  test('the synchronous form of a job is no thread-pool job', () => {
    const at = (now) => during(now, 2, 0.2) && 'main;login@/app/a.js;node::Job::DoThreadPoolWork()';
    expect(spikesOfThreads(5, { at })).toMatchObject([
      { function: { name: 'login' }, what: 'CPU rose from 0% to 100%' },
    ]);
  });

  test('whole stacks speak for the broken ones between them, and for no others', () => {
    const random = uniform(1);
    const mixed = (now) =>
      during(now, 2, 0.2) && (random() < 0.7 ? '[broken stack];sha512' : 'main;login;hmac');
    expect(namesOf(spikesOfThreads(5, { at: mixed }))).toEqual(['hmac']);
    const apart = (now) =>
      during(now, 2, 0.2) ? '[broken stack];sha512' : during(now, 2.2, 0.05) && 'main;log';
    expect(namesOf(spikesOfThreads(5, { at: apart }))).toEqual(['sha512', 'log']);
  });

  test('the caller explains a burst that its callees share evenly', () => {
    const random = uniform(1);
    const at = (now) => during(now, 2, 0.5) && `main;rebuild;part${Math.floor(3 * random())}`;
    expect(namesOf(spikesOfThreads(5, { at }))).toEqual(['rebuild']);
  });

  test('a fork of two samples is a spike, and frequent short forks are not', () => {
    const fork = 'main;save;fork@/lib/libc.so.6;kernel_clone[k];copy_page_range[k]';
    const random = uniform(1);
    expect(
      spikesOfThreads(5, { at: (now) => (during(now, 2, 2 * PERIOD) ? fork : usualWork(random)) }),
    ).toMatchObject([
      { function: { name: 'fork' }, what: expect.stringMatching(/system time \(copy_page_range\)/) },
    ]);
    const alarms = seeds(40).filter(
      (random) => spikesOfThreads(10, { at: () => (random() < 0.02 ? fork : 'main;work') }).length > 0,
    );
    expect(alarms.length).toBeLessThanOrEqual(2);
  });

  test('a fork is not lost among page faults', () => {
    const random = uniform(1);
    const at = (now) => {
      if (during(now, 2, 2 * PERIOD)) return 'main;serve;save;fork@/lib/libc.so.6;kernel_clone[k]';
      return `${usualWork(random)}${during(now, 1.95, 0.5) ? ';asm_exc_page_fault[k]' : ''}`;
    };
    expect(namesOf(spikesOfThreads(5, { at }))).toEqual(['serve', 'fork']);
  });

  test('a long list keeps the largest, and says so', () => {
    const at = (now) => during(now % 1, 0.5, Math.floor(now) % 2 ? 0.1 : 0.05) && 'main;stall';
    const { spikes, summary } = analyse({ profile: PROFILE }, [stacksNote(100, [{ at }])]);
    expect(spikes.map(({ fromSeconds }) => Math.floor(fromSeconds))).toEqual(
      Array.from({ length: 50 }, (_, index) => 2 * index + 1),
    );
    expect(formatSpikes(spikes, summary)).toContain('These are the 50 largest.');
  });
});

describe('in readings', () => {
  test('random noise gives a false alarm in at most 1% of recordings', () => {
    const alarms = [0.01, 0.1].flatMap((interval) =>
      [0.02, 0.3, 1].flatMap((load) =>
        seeds(34).filter(
          (random) =>
            spikesOfReadings(10, interval, {
              ...cpuOf(() => random() < load && (random() < 0.3 ? 'system' : 'user')),
              'faults.minor': () => Math.floor(-200 * load * Math.log(random())),
              'io.writeBytes': () => (random() < load / 2 ? 256 * 1024 : 0),
              'memory.rssBytes': () => (200 + 30 * random()) * MIB,
            }).length > 0,
        ),
      ),
    );
    expect(alarms.length).toBeLessThanOrEqual(2);
  });

  test.for([0.001, 0.01, 0.1])('a burst of CPU is found at an interval of %d s', (interval) => {
    const random = uniform(1);
    const spikes = spikesOfReadings(
      10,
      interval,
      cpuOf((now) => (during(now, 4, 0.2) || random() < 0.03) && 'user'),
    );
    expect(spikes).toMatchObject([
      { target: '/app', what: expect.stringMatching(/^CPU rose from \d% to (9\d|10\d)%$/) },
    ]);
    expectRange(spikes[0], 4, 0.2, 0.021);
  });

  test('user time that gives way to system time is found', () => {
    const random = uniform(1);
    const cpu = cpuOf((now) => (random() < (during(now, 4, 0.5) ? 0.9 : 0.05) ? 'system' : 'user'));
    const spikes = spikesOfReadings(10, 0.01, cpu);
    expect(spikes).toMatchObject([
      { what: expect.stringMatching(/^user time gave way; system time rose from \d% to [89]\d%$/) },
    ]);
    expectRange(spikes[0], 4, 0.5, 0.05);
  });

  test('memory, faults and writes are found, and those that come together are one spike', () => {
    const spikes = spikesOfReadings(10, 0.1, {
      'memory.rssBytes': (now) => (now > 2.05 ? 164 : 100) * MIB,
      'faults.minor': (now) => (during(now, 2.01, 0.08) ? 800 : 0),
      'io.writeBytes': (now) => (during(now, 6.001, 1) ? 100 * MIB * TICK : 0),
    });
    expect(spikes.map(({ what }) => what)).toEqual([
      'summed RSS grew by 64.0 MiB; page faults rose from 0/s to 160,000/s',
      'writes rose from 0 B/s to 100.0 MiB/s',
    ]);
  });

  test('a long recording shows a short burst anywhere, and a long one whole', () => {
    const starts = [10.2, 15.3, 20.4, 25.55, 400];
    const isBusy = (now) => starts.some((start) => during(now, start, 0.2)) || during(now, 200, 60);
    const random = uniform(1);
    const spikes = spikesOfReadings(
      600,
      0.02,
      cpuOf((now) => (isBusy(now) || random() < 0.02) && 'user'),
    );
    expect(spikes).toHaveLength(6);
    expectRange(spikes.splice(4, 1)[0], 200, 60, 0.35);
    for (const [index, start] of starts.entries()) expectRange(spikes[index], start, 0.2, 0.021);
  });

  test('a burst is listed once, for the innermost cgroup that shows it', () => {
    const cpu = cpuOf((now) => during(now, 4, 0.5) && 'user');
    const targets = ['/', '/app', '/app/web'].map((name, id) => readingsOf(10, 0.1, cpu, { id, name }));
    const { spikes } = analyse(
      { columns: targets[0].columns },
      targets.flatMap(({ entries }) => entries),
    );
    expect(spikes).toMatchObject([{ target: '/app/web' }]);
  });
});

test('samples of an event explain a burst by their weight, not their number', () => {
  const { columns, entries } = readingsOf(5, 0.1, {
    'faults.minor': (now) => (during(now, 2.001, 0.2) ? 1000 : 0),
  });
  const stacks = stacksNote(5, [
    { at: (now) => during(now, 2.001, 0.195) && (now < 2.15 ? 'main;light' : 'main;heavy') },
  ]);
  stacks.weights = stacks.sampleStacks.map((stack) =>
    stacks.frames[stacks.leaves[stack]].name === 'heavy' ? 5000 : 1,
  );
  const profile = { ...PROFILE, event: 'page-faults', unit: 'count' };
  const { spikes } = analyse({ columns, profile }, [...entries, stacks]);
  expect(namesOf(spikes.filter(({ what }) => what.includes('page faults')))).toEqual(['heavy']);
});

test('with the readings of threads, those that keep in step are one spike, and others are not', () => {
  const stretches = [
    [2, 0.3],
    [2, 0.3],
    [2, 0.3],
    [2.2, 1],
  ];
  const threads = stretches.map(([from, length], index) => {
    const target = { id: index + 1, parent: 0, kind: 'thread', name: 'app', pid: 10 + index };
    return readingsOf(
      10,
      0.1,
      cpuOf((now) => during(now, from + 0.001, length) && 'user'),
      target,
    );
  });
  const parent = readingsOf(10, 0.1, {}, { kind: 'process', name: 'app', pid: 10 });
  const entries = threads.flatMap(({ entries: [note, readings] }) => [
    note,
    { ...readings, childKind: 'thread' },
  ]);
  const { spikes } = analyse({ children: [{ kind: 'thread', columns: threads[0].columns }] }, [
    parent.entries[0],
    ...entries,
  ]);
  expect(spikes).toMatchObject([
    { process: { pid: 10 }, thread: { tid: 10 }, helpers: 2, what: expect.stringMatching(/to (29\d|300)%$/) },
    { process: { pid: 10 }, thread: { tid: 13 } },
  ]);
});

test('a burst that both show is one spike, and names are printed as text', () => {
  const { columns, entries } = readingsOf(
    5,
    0.01,
    cpuOf((now) => during(now, 2, 0.2) && 'user'),
  );
  const stacks = stacksNote(5, [
    { process: 'a\x1b[2J', at: (now) => during(now, 2.012, 0.2) && 'main;b\nc' },
  ]);
  const { spikes, summary } = analyse({ columns, profile: PROFILE }, [...entries, stacks]);
  expect(
    formatSpikes(spikes, summary)
      .replace(/\(\d\d:\d\d:/, '(')
      .split('\n'),
  ).toEqual([
    '1 spike',
    '',
    '2.010 s (02.010) for 201 ms: a\\x1b[2J (10), on the main thread',
    '  what       CPU rose from 0% to 100%',
    '  function   b\\nc (app)',
    '  called by  main',
    '  select     --from 2.01s --to 2.212s',
    '',
  ]);
});

test('without samples, the process table names the process whose use rose', () => {
  const isBursting = (now) => during(now, 4.001, 0.5);
  const { columns, entries } = readingsOf(10, 0.1, {
    'cpu.userSeconds': (now) => (isBursting(now) ? 2 : 1) * TICK,
    'cpu.systemSeconds': () => 0,
  });
  const processOf = (id: number, name: string, fromSeconds: number, toSeconds: number) => [
    { type: 'process', timeSeconds: 10, id, pid: 100 + id, parentPid: 1, name, startSeconds: 0 },
    {
      type: 'processSpan',
      timeSeconds: 10,
      id,
      parentId: 0,
      fromSeconds,
      toSeconds,
      cpuSeconds: toSeconds - fromSeconds,
    },
  ];
  const analyseWith = (...others) =>
    analyse({ columns, processTable: { isPrivate: false } }, [
      { type: 'processMethod', timeSeconds: 0, fromSeconds: 0, method: 'polling' },
      ...entries,
      ...processOf(1, 'steady', 0, 10),
      ...others,
    ]);
  const { spikes, summary } = analyseWith(...processOf(2, 'gzip', 4, 4.5));
  expect(spikes).toMatchObject([{ process: { pid: 102, name: 'gzip' } }]);
  expect(formatSpikes(spikes, summary)).toContain('Record with --profile');
  const shared = analyseWith(...processOf(2, 'gzip', 4, 4.32), ...processOf(3, 'xz', 4.25, 4.5)).spikes;
  expect(shared.map(({ process }) => process)).toEqual([undefined]);
});

test("Node's start is one spike, which ends where the program's own work begins", () => {
  const phases = ['node::Init()', 'node::Load()', '(top level)@/a.js', '(top level)@/a.js;warm@/a.js'];
  const at = (now) => now % 0.2 < 0.1 && now < 0.8 && `node::Start();${phases[Math.floor(now / 0.2)]}`;
  const spikesOf = (startSeconds: number) =>
    analyse({ profile: PROFILE, processTable: { isPrivate: false } }, [
      { type: 'processMethod', timeSeconds: 0, fromSeconds: 0, method: 'polling' },
      { type: 'process', timeSeconds: 10, id: 1, pid: 10, parentPid: 1, name: 'app', startSeconds },
      stacksNote(10, [{ at: (now) => (now < 0.6 ? at(now) : during(now, 0.72, 0.1) && at(0.65)) }]),
    ]).spikes;
  const [startUp, ...others] = spikesOf(0.001);
  expect(startUp.what).toMatch(/^start-up/);
  expect(startUp.isOnEventLoop).toBeUndefined();
  expectRange(startUp, 0, 0.5, 2 * PERIOD);
  expect(others).toMatchObject([{ function: { name: 'warm' }, isOnEventLoop: true }]);
  expect(spikesOf(-60).filter(({ what }) => what.startsWith('start-up'))).toEqual([]);
});

test('long names are shortened, an anonymous caller has its place, and an empty range is not called quiet', () => {
  const job = `non-virtual thunk to Job::Run(${'std::vector<int>, '.repeat(9)}int)`;
  const at = (now) => during(now, 2, 0.2) && `main;${job}`;
  const { spikes, summary } = analyse({ profile: PROFILE }, [stacksNote(5, [{ at }])]);
  const callers = [{ name: '(anonymous)', kind: 'javascript', file: '/a.js', line: 7 }];
  expect(formatSpikes([{ ...spikes[0], callers }], summary)).toContain(
    'function   Job::Run(…) (app)\n  called by  (anonymous) a.js:7\n',
  );
  expect(formatSpikes([], analyse({}, []).summary)).toContain('no readings or samples');
});
