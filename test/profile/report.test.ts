import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { Profile } from 'pprof-format';
import { describe, expect, test } from 'vitest';
import { MARKS } from '../../lib/profile/model.js';
import { shortenName } from '../../lib/profile/names.js';
import { RecordingReader } from '../../lib/recording/reader.js';
import { EVERYTHING, select } from '../../lib/recording/select.js';
import { Summarizer } from '../../lib/recording/summary.js';
import { openUrl } from '../support/browser.js';
import { scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { CLI, isometer } from '../support/node-process.js';
import { projectRoot, workload } from '../support/programs.js';
import { madeUpRecording, scratchFile, targetNote } from '../support/recordings.js';
import { madeUpProfile, threadOf } from './made-up-profile.js';

const RUST = '<[u8; 32] as core::hash::Hash>::hash';
const CPP = 'std::function<void (int)>::operator()(int) const';
const ESCAPES = 'evil\x1b[2J\nname';
const LONG = `llvm::DenseMap<${'std::pair<int, std::vector<char (*)(long)> >, '.repeat(11)}int>::grow(unsigned int)`;

const mark = (name: string) => ({ name, kind: 'mark' }) as const;
const script = (name: string, file: string, line: number) =>
  ({ name, kind: 'javascript', file, line }) as const;
const native = (name: string, file: string) => ({ name, kind: 'native', file }) as const;
const target = (id: number, kind: string, name: string, more = {}) =>
  ({ type: 'target', timeSeconds: 0, id, kind, name, method: {}, unavailable: {}, ...more }) as const;
const outcome = (cpuSeconds: number) =>
  ({ type: 'outcome', timeSeconds: 9, exitCode: 0, signal: null, limitation: null, cpuSeconds }) as const;

const report = (...args: string[]) =>
  isometer(['report', ...args], { env: { ...process.env, COLUMNS: '80' } }).ended;
const prose = (text: string) => text.replace(/\s+/g, ' ');
const linesOf = (text: string) => text.trimEnd().split('\n');

/** A second of CPU time, in two processes. */
const mixedProfile = (options = {}) =>
  madeUpProfile(
    [
      { stack: ['main', 'heavy', CPP], count: 300 },
      {
        stack: ['main', 'heavy', CPP],
        count: 150,
        from: 1,
        thread: threadOf(10, 'app', { tid: 11, name: 'pool' }),
      },
      { stack: ['main', 'light', RUST], count: 250, from: 2 },
      { stack: ['main', LONG], count: 200, from: 3, thread: threadOf(20, 'semi;colon') },
      { stack: ['main', ESCAPES], count: 60, from: 4 },
      { stack: ['main', script('(anonymous)', '/srv/server.js', 12)], count: 40, from: 5 },
    ],
    options,
  );

const MIXED_FOLDED = [
  `app;main;heavy;${CPP} 450000`,
  'app;main;light;<[u8: 32] as core::hash::Hash>::hash 250000',
  'app;main;evil\\x1b[2J\\nname 60000',
  'app;main;(anonymous) server.js:12 40000',
  `semi:colon;main;${LONG} 200000`,
];

function chosenFrom(file: string, choice = {}) {
  const reader = new RecordingReader(file);
  const selection = { ...EVERYTHING, ...choice };
  const summarizer = new Summarizer(reader.header, undefined, selection);
  for (const entry of select(reader.entries(), selection, reader.header)) summarizer.add(entry);
  reader.close();
  summarizer.finish();
  return summarizer.summary([]);
}

describe('the summary', () => {
  test('lists the top functions within 80 columns, and JSON has the same in brief', async () => {
    const json = scratchFile('summary.json');
    const { stdout, stderr } = await report(await mixedProfile({ after: [outcome(1.02)] }), '--json', json);
    expect(stderr).toBe('');
    expect(linesOf(stdout.slice(stdout.indexOf('profile:')))).toEqual([
      'profile: 1.000 s of CPU time in 1,000 samples',
      '      self  share     total     process  function',
      '  450.0 ms  45.0%  450.0 ms         app  std::function<…>::operator()(…) const',
      `  250.0 ms  25.0%  250.0 ms         app  ${RUST}`,
      '  200.0 ms  20.0%  200.0 ms  semi;colon  llvm::DenseMap<…>::grow(…)',
      '  60.00 ms   6.0%  60.00 ms         app  evil\\x1b[2J\\nname (app)',
      '  40.00 ms   4.0%  40.00 ms         app  (anonymous) (server.js:12)',
      '  All stacks are whole.',
      '  The samples cover 98.0% of the 1.020 s of CPU time that was measured.',
    ]);
    const { profile, stacks, spikes } = JSON.parse(readFileSync(json, 'utf8'));
    expect(spikes).toBeUndefined();
    expect(stacks).toMatchObject({
      method: profile,
      samples: 1000,
      weight: 1e9,
      lost: 0,
      shares: { whole: 1 },
    });
    expect(stacks.functions[1]).toEqual({
      ...native(RUST, '/bin/app'),
      self: 25e7,
      total: 25e7,
      processes: ['app'],
    });
    expect(stacks).not.toHaveProperty('weights');
  });

  test('says what is missing from a profile, and the fix', async () => {
    const file = await madeUpProfile(
      [
        { stack: ['main', 'walk', 'walk'], count: 40, lost: 7 },
        { stack: ['main', 'walk', native('libz.so.1+0x1a2b0', '/lib/libz.so.1')], count: 25 },
        { stack: ['main', 'walk', native('[gone.so]', '/lib/gone.so')], count: 5 },
        { stack: [mark(MARKS.broken), 'lone'], count: 20 },
        { stack: [mark(MARKS.cut), 'deep'], count: 10 },
      ],
      { method: { unavailable: { kernel: 'it is not allowed' } }, after: [outcome(0.4)] },
    );
    const html = scratchFile('page.html');
    const { stdout, stderr } = await report(file, '--html', html);
    expect(stdout).toContain('40.00 ms  40.0%  70.00 ms  walk (app)');
    for (const line of linesOf(stdout)) expect(line.length).toBeLessThanOrEqual(80);
    for (const said of [
      '100 samples; 7 lost',
      '70.0% of the stacks are whole',
      /20\.0% are under \[broken stack\].*-fasynchronous-unwind-tables/,
      /10\.0% are under \[cut stack\].* 32\.0 KiB or 1,024 frames/,
      /30\.0% is in code that has no names, in libz\.so\.1, gone\.so\. Install its debug symbols/,
      'cover 25.0% of the 400.0 ms',
      'Kernel mode has no samples: it is not allowed.',
      'short-lived',
      'Give a larger --profile-buffer',
    ])
      expect(prose(stdout)).toMatch(said);
    for (const text of [stderr, readFileSync(html, 'utf8')])
      expect(text).toMatch(/incomplete: 7 of its samples[^"]*--profile-buffer[^"]*lower --profile-rate/);
  });

  test('counts an event in events, and says when there are no samples', async () => {
    const method = { event: 'page-faults', unit: 'count' };
    const file = await madeUpProfile([{ stack: ['touch'], count: 3, weight: 700 }], {
      method,
      after: [outcome(1)],
    });
    const [folded, empty] = [scratchFile('out'), scratchFile('out')];
    const { stdout } = await report(file, '--folded', folded);
    expect(stdout).toContain('profile: 2,100 page-faults in 3 samples');
    expect(stdout).toContain('2,100  100.0%  2,100  touch');
    expect(stdout).not.toContain('cover');
    expect(readFileSync(folded, 'utf8')).toBe('app;touch 2100\n');
    const none = await report(await madeUpProfile([]), '--folded', empty);
    expect(none).toMatchObject({ code: 0, stderr: 'isometer: the profile has no samples.\n' });
    expect(none.stdout).toContain('profile: no samples of CPU time\n');
    expect(readFileSync(empty, 'utf8')).toBe('');
  });

  test.each([
    ['a::b<c<d>, e(*)(f)>::operator<<(g<h>)', 35, 'a::b<…>::operator<<(…)'],
    ['bool operator< <int>(pair<int, int>)', 25, 'bool operator< <…>(…)'],
    ['<alloc::vec::Vec<T, A> as Drop>::drop', 35, '<alloc::vec::Vec<…> as Drop>::drop'],
    ['v8::internal::compiler::Pipeline::Run(int)', 22, '…::Pipeline::Run(…)'],
    ['non-virtual thunk to Job::Run()', 80, 'Job::Run()'],
    ['unpaired(bracket<', 5, 'unpaired(bracket<'],
  ])('shortens %s', (name, length, short) => expect(shortenName(name, length)).toBe(short));
});

describe('choosing', () => {
  const leavesOf = (file: string, ...targets: string[]) =>
    chosenFrom(file, { targets })
      .stacks?.frames.map(({ name }) => name)
      .sort()
      .join(' ');

  test('--from, --to and --target cut --folded and --pprof alike', async () => {
    const [file, pprof] = [await mixedProfile(), scratchFile('cpu.pb.gz')];
    const range = ['--from', '200.5ms', '--to', '3100.5ms'];
    expect(await report(file, ...range, '--target', 'app', '--folded', '-', '--pprof', pprof)).toMatchObject({
      stdout: `app;main;heavy;${CPP} 250000\n${MIXED_FOLDED[1]}\n`,
      stderr: '',
    });
    const decoded = Profile.decode(gunzipSync(readFileSync(pprof)));
    expect(decoded.sample.map(({ value }) => value.map(Number))).toEqual([
      [100, 1e8],
      [250, 25e7],
      [150, 15e7],
    ]);
    expect(BigInt(decoded.timeNanos)).toBe(BigInt(Date.UTC(2026, 0)) * 1_000_000n + 200_500_000n);
    expect([decoded.durationNanos, decoded.period].map(Number)).toEqual([2.9e9, 1e6]);
    expect(decoded.stringTable.strings).not.toContain(LONG);
    expect((await report(file, '--target', 'nobody')).stderr).toContain('no reading matches');
  });

  test('--target takes names, ids, trees, cgroups and the host', async () => {
    const stretches = Object.entries({
      a: threadOf(10, 'server', { rootPid: 10, cgroup: '/web' }),
      b: threadOf(10, 'server', { rootPid: 10, cgroup: '/web', tid: 11, name: 'pool' }),
      c: threadOf(20, 'child', { rootPid: 10, cgroup: '/web/inner' }),
      d: threadOf(30, 'other', { rootPid: 30, cgroup: '/website' }),
      e: threadOf(40, 'brief'),
    }).map(([name, thread]) => ({ stack: [name], count: 1, thread }));
    const profileOf = (follows: string, ...before) =>
      madeUpProfile(stretches, { method: { follows }, before });
    const plain = await profileOf('tasks');
    const found = ['serv', '10', 'pool', '11', '1'].map((text) => leavesOf(plain, text));
    expect(found).toEqual(['a b', 'a b', 'b', 'b', '']);
    expect(leavesOf(plain, 'pool', 'other')).toBe('b d');

    const thread = target(1, 'thread', 'pool', { parent: 0, pid: 11 });
    const tree = await profileOf('tasks', target(0, 'tree', 'server', { pid: 10 }), thread);
    expect(['server', '10', 'pool'].map((text) => leavesOf(tree, text))).toEqual(['a b c', 'a b c', 'b']);
    const host = await profileOf('cpus', target(0, 'host', 'box'), target(1, 'cgroup', '/web'));
    expect(['box', 'web'].map((text) => leavesOf(host, text))).toEqual(['a b c d e', 'a b c']);
    expect(chosenFrom(host, { targets: ['web'] }).warnings).toEqual([
      expect.stringContaining('leaves out 1 of'),
    ]);
  });

  test('--target takes the descendants that the process table has, but no later owner of their pids', async () => {
    const row = (id: number, pid: number, name: string, more = {}) =>
      ({ type: 'process', timeSeconds: 20, id, pid, parentPid: 1, name, startSeconds: 0, ...more }) as const;
    const file = await madeUpProfile(
      [
        { stack: ['compile'], count: 1, thread: threadOf(20, 'cc1') },
        { stack: ['unrelated'], count: 1, from: 10, thread: threadOf(20, 'cron') },
      ],
      {
        header: { processTable: { isPrivate: false } },
        before: [{ type: 'processMethod', timeSeconds: 0, method: 'bpf', fromSeconds: 0 }],
        after: [
          row(1, 10, 'make'),
          row(2, 20, 'cc1', { parentId: 1, endSeconds: 1 }),
          row(3, 20, 'cron', { startSeconds: 9 }),
        ],
      },
    );
    expect(leavesOf(file, 'make')).toBe('compile');
  });

  test('the samples of a range are set beside the CPU time between its readings', async () => {
    const names = ['cpu.userSeconds', 'cpu.systemSeconds'];
    const columns = names.map((name) => ({
      name,
      unit: 'seconds',
      kind: 'counter',
      intervalSeconds: 1,
      hasCoverage: false,
    }));
    const times = Float64Array.of(0, 1, 2, 3);
    const values = Object.fromEntries(names.map((name) => [name, times.map((time) => time / 4)]));
    const keys = { timeSeconds: times, ticks: times, targetIds: new Uint32Array(4) };
    const thread = threadOf(10, 'app', { rootPid: 10 });
    const file = await madeUpProfile(
      [0.6, 1.6, 2.6].map((from) => ({ stack: ['work'], count: 300, from, thread })),
      {
        header: { columns },
        before: [
          target(0, 'tree', 'app', { pid: 10 }),
          { type: 'readings', length: 4, ...keys, columns: values, coverage: {} },
        ],
      },
    );
    const { stacks } = chosenFrom(file, { fromSeconds: 0.5, toSeconds: 2.95 });
    expect(stacks?.weights).toHaveLength(900);
    expect(stacks?.coverage).toEqual({ sampledSeconds: 0.3, measuredSeconds: 0.5 });
  });
});

describe('outputs', () => {
  test('--folded has whole names, and what is made from a private recording is private', async () => {
    const flags = ['--folded', '--pprof', '--html', '--json'];
    const paths = flags.map(() => scratchFile('out'));
    writeFileSync(paths[1], 'old', { mode: 0o644 });
    const outputs = flags.flatMap((flag, index) => [flag, paths[index]]);
    await report(await mixedProfile({ isPrivate: true }), '--no-arguments', ...outputs);
    expect(linesOf(readFileSync(paths[0], 'utf8'))).toEqual(MIXED_FOLDED);
    expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual(flags.map(() => 0o600));
  });

  test('--spikes takes the place of the summary, and goes into --json', async () => {
    const json = scratchFile('summary.json');
    const quiet = Array.from({ length: 20 }, (_, step) => ({ stack: ['idle'], count: 2, from: step / 2 }));
    const file = await madeUpProfile([...quiet, { stack: ['main', 'stall'], count: 300, from: 5.01 }]);
    const { stdout } = await report(file, '--spikes', '--json', json);
    expect(stdout).toContain('stall');
    expect(stdout).not.toContain('profile:');
    expect(JSON.parse(readFileSync(json, 'utf8')).spikes).toMatchObject([{ function: { name: 'stall' } }]);
  });

  test('bad input is refused before any output is touched', async () => {
    const [file, bare] = [
      await mixedProfile(),
      madeUpRecording([['pids.current', 'count', 'gauge']], 1, [], []),
    ];
    const faults = await madeUpProfile([{ stack: ['a'], count: 1 }], {
      method: { event: 'page-faults', unit: 'count' },
    });
    const [csv, html, events] = ['out.csv', 'out.html', 'events.csv'].map(scratchFile);
    writeFileSync(events, 'time,ms\n2026-01-01T00:00:01Z,3\n');
    const cases: [string[], RegExp][] = [
      [[bare, '--folded', html], /--folded: .* holds no profile\. .*record --profile/],
      [[file, '--diff', bare], /--diff: .*made-up.arrows holds no profile/],
      [[file, '--diff', faults], /profile of page-faults, and .* of cpu-clock\. .*same --profile-event/],
      [[file, '--diff', file, '--from', '1h'], /no sample of .* apply to both/],
      [[file, '--overlay', events], /Add --html/],
      [[file, '--overlay', `${events}.gone`, '--html', html], /events\.csv\.gone/],
      [[file, '--overlay', events, '--html', events], /--overlay and --html both name/],
    ];
    for (const [args, message] of cases)
      expect(await report(...args, '--csv', csv)).toMatchObject({
        code: 125,
        stderr: expect.stringMatching(message),
      });
    expect([csv, html].filter((path) => existsSync(path))).toEqual([]);
  });

  test('an overlay whose zone is in doubt is refused before a table is begun', async () => {
    const file = madeUpRecording(
      [['pids.current', 'count', 'gauge']],
      7200,
      [targetNote(0, '/web')],
      [
        [0, 0, 0, 1],
        [7200, 1, 0, 1],
      ],
    );
    const [csv, html, events] = ['out.csv', 'out.html', 'events.csv'].map(scratchFile);
    writeFileSync(events, 'time,ms\n2026-01-01 01:30:00,3\n');
    const args = ['report', file, '--overlay', events, '--html', html, '--csv', csv];
    const { stderr } = await isometer(args, { env: { ...process.env, TZ: 'Europe/Berlin' } }).ended;
    expect(stderr).toContain('has no zone');
    expect([csv, html].filter((path) => existsSync(path))).toEqual([]);
  });

  // From Go 1.25 on, the first use of `go tool pprof` compiles it.
  test('go tool pprof reads --pprof', { timeout: 600_000 }, async (context) => {
    need(context, 'program:go');
    // There are more stacks than are encoded at a time.
    const many = Array.from({ length: 5000 }, (_, index) => ({ stack: ['main', `f${index}`], count: 1 }));
    const [mixed, large] = [scratchFile('cpu.pb.gz'), scratchFile('cpu.pb.gz')];
    writeFileSync(mixed, execFileSync(CLI[0], [CLI[1], 'report', await mixedProfile(), '--pprof', '-']));
    await report(await madeUpProfile(many), '--pprof', large);
    const settings = scratchDirectory();
    mkdirSync(join(settings, 'go/telemetry'), { recursive: true });
    writeFileSync(join(settings, 'go/telemetry/mode'), 'off');
    const offline = { XDG_CONFIG_HOME: settings, GOPROXY: 'off', GOTOOLCHAIN: 'local', CGO_ENABLED: '0' };
    const pprof = (...args: string[]) =>
      execFileSync('go', ['tool', 'pprof', ...args], {
        env: { ...process.env, ...offline, TZ: 'UTC' },
        encoding: 'utf8',
      });

    const top = prose(pprof('-top', '-unit=ms', mixed));
    expect(top).toMatch(
      /Type: cpu Time: (2026-01-01|Jan 1, 2026).* Duration: 5\.04s, Total samples = 1000ms/,
    );
    for (const row of [
      `450ms 45.00% 45.00% 450ms 45.00% ${CPP}`,
      `250ms 25.00% 70.00% 250ms 25.00% ${RUST}`,
      `200ms 20.00% 90.00% 200ms 20.00% ${LONG}`,
      '0 0% 100% 1000ms 100% main',
    ])
      expect(top).toContain(row);
    const lines = pprof('-top', '-lines', '-sample_index=samples', '-tagfocus=thread=^app$', mixed);
    expect(prose(lines)).toMatch(
      /accounting for 650, .* 40 4\.00% \(anonymous\) server\.js:12 \/srv\/server\.js:12/,
    );
    expect(prose(pprof('-top', '-unit=ms', '-tagfocus=pid=^20$', mixed))).toContain(
      'accounting for 200ms, 20.00%',
    );
    expect(pprof('-top', '-sample_index=samples', large)).toContain('of 5000 total');
  });

  test('speedscope reads --folded and --pprof', async (context) => {
    const files = { 'cpu.folded': scratchFile('out'), 'cpu.pb.gz': scratchFile('out') };
    await report(await mixedProfile(), '--folded', files['cpu.folded'], '--pprof', files['cpu.pb.gz']);
    const release = join(projectRoot, 'node_modules/speedscope/dist/release');
    const loader = scratchFile('loader.js');
    writeFileSync(loader, '');
    const urls = [loader, ...readdirSync(release).map((name) => join(release, name))].map(
      (path) => pathToFileURL(path).href,
    );
    const url = `${pathToFileURL(join(release, 'index.html')).href}#localProfilePath=${loader.slice(1)}`;
    const page = await openUrl(context, url, urls);
    await page.waitForFunction('window.speedscope');

    /** Loads a file, and then saves it in speedscope's own format. Gives each stack with its weight. */
    async function stacksOf(name: string) {
      const base64 = readFileSync(files[name], 'base64');
      await page.evaluate((args) => globalThis.speedscope.loadFileFromBase64(...args), [name, base64]);
      await page.waitForFunction((title) => document.title.startsWith(title), name);
      const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export').click()]);
      const { shared, profiles } = JSON.parse(readFileSync(await download.path(), 'utf8'));
      const weights: Record<string, number> = {};
      const open: string[] = [];
      let last = 0;
      for (const { type, frame, at } of profiles[0].events) {
        if (at > last) weights[open.join(';')] = (weights[open.join(';')] ?? 0) + at - last;
        last = at;
        if (type === 'O') open.push(shared.frames[frame].name);
        else open.pop();
      }
      return { unit: profiles[0].unit, lines: Object.entries(weights).map((pair) => pair.join(' ')) };
    }
    expect((await stacksOf('cpu.folded')).lines).toEqual(MIXED_FOLDED);
    const { unit, lines } = await stacksOf('cpu.pb.gz');
    expect(unit).toBe('nanoseconds');
    expect(lines.sort()).toEqual(
      MIXED_FOLDED.map((line) => `${line.replace(/^.*?;/, '').replace('u8:', 'u8;')}000`).sort(),
    );
  });
});

describe('--diff', () => {
  const build = (directory: string, program: string, pid: number, line: number, counts: number[]) => {
    const binary = `${directory}/${program}`;
    const leaves = [
      native(pid === 10 ? 'parse.constprop.0' : 'parse', binary),
      native(`steady::h${`${pid}`.repeat(8)}`, binary),
      script('render', `${directory}/view.js`, line),
      native(`libz.so.1+0x${line}`, `${directory}/libz.so.1`),
      native('init', `${directory}/one.so`),
      native('init', `${directory}/two.so`),
    ];
    const thread = threadOf(pid, program);
    return madeUpProfile(
      leaves.map((leaf, index) => ({ stack: [native('main', binary), leaf], count: counts[index], thread })),
    );
  };

  test('matches functions across builds, and tells changes from noise', async () => {
    const old = await build('/old', 'app-1', 10, 5, [200, 1000, 400, 300, 50, 50]);
    const current = await build('/new', 'app-2', 20, 9, [600, 1020, 100, 290, 55, 51]);
    const [folded, json] = [scratchFile('out'), scratchFile('out')];
    const { stdout } = await report(current, '--diff', old, '--folded', folded, '--json', json);
    expect(stdout).toContain('CPU time: +116.0 ms (+5.8%)');
    expect(linesOf(stdout.slice(stdout.indexOf('\n\n') + 2)).slice(0, 7)).toEqual([
      '      change       old       new  share  function',
      '   +400.0 ms  200.0 ms  600.0 ms  +18.4  parse (app-2)',
      '   -300.0 ms  400.0 ms  100.0 ms  -15.3  render (view.js:9)',
      '  ~+20.00 ms   1.000 s   1.020 s  ~-1.8  steady (app-2)',
      '  ~-10.00 ms  300.0 ms  290.0 ms  ~-1.3  [unnamed code in libz.so.1]',
      '   ~+5.00 ms  50.00 ms  55.00 ms  ~+0.1  init (one.so)',
      '   ~+1.00 ms  50.00 ms  51.00 ms  ~-0.1  init (two.so)',
    ]);
    expect(linesOf(readFileSync(folded, 'utf8'))).toEqual([
      'app-2;main;parse 200000 600000',
      'app-2;main;steady 1000000 1020000',
      'app-2;main;render 400000 100000',
      'app-2;main;[unnamed code in libz.so.1] 300000 290000',
      'app-2;main;init 100000 106000',
    ]);
    expect(JSON.parse(readFileSync(json, 'utf8')).diff.functions[0]).toMatchObject({
      self: { old: 2e8, new: 6e8, isNoise: false },
      share: { old: 0.1, new: 600 / 2116, isNoise: false },
    });
  });

  test('functions of one name in one file share a row, which has no line', async () => {
    const file = await madeUpProfile(
      [3, 8].map((line) => ({ stack: [script('get', '/a.js', line)], count: 50 })),
    );
    expect((await report(file, '--diff', file)).stdout).toMatch(/100\.0 ms .* get \(a\.js\)\n/);
  });

  test('--to and --target choose from both', async () => {
    const sides = [100, 300].map((count) =>
      madeUpProfile([
        { stack: [`only${count}`], count },
        { stack: ['late'], count, from: 5 },
        { stack: ['others'], count, thread: threadOf(20, 'other') },
      ]),
    );
    const [old, current] = await Promise.all(sides);
    const { stdout } = await report(current, '--diff', old, '--to', '1s', '--target', 'app', '--folded', '-');
    expect(stdout).toBe('app;only100 100000 0\napp;only300 0 300000\n');
  });
});

test('a real run of 600 ms of CPU time reads so in every output', async (context) => {
  need(context, 'perf', 'perf-kernel');
  const [file, folded, pprof, json] = ['run.arrows', 'cpu.folded', 'cpu.pb.gz', 'summary.json'].map(
    scratchFile,
  );
  const command = ['sh', '-c', '"$0" 600; :', workload('burn')];
  await isometer(['run', '--profile', '--record', file, '--', ...command]).ended;
  const { stdout } = await report(
    file,
    '--target',
    'burn',
    '--folded',
    folded,
    '--pprof',
    pprof,
    '--json',
    json,
  );
  expect(stdout).toMatch(/share +total +(process +)?function\n.* main \(burn\)\n/);
  const sum = (values: number[]) => values.reduce((all, one) => all + one, 0);
  const inBurn = linesOf(readFileSync(folded, 'utf8')).filter((line) => /^burn;.*;main[; ]/.test(line));
  const micros = sum(inBurn.map((line) => Number(line.slice(line.lastIndexOf(' ')))));
  expect(Math.abs(micros / 600_000 - 1)).toBeLessThan(0.1);
  const { stacks } = JSON.parse(readFileSync(json, 'utf8'));
  const { sample } = Profile.decode(gunzipSync(readFileSync(pprof)));
  expect([0, 1].map((at) => sum(sample.map(({ value }) => Number(value[at]))))).toEqual([
    stacks.samples,
    stacks.weight,
  ]);
  expect(Math.abs(stacks.coverage.sampledSeconds / stacks.coverage.measuredSeconds - 1)).toBeLessThan(0.1);
});
