// The stack sampler against workloads of known shape, and against what has broken other profilers.
import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cpuSeconds, sh } from '../support/containers.js';
import { eventually, isRoot } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { readRecording, scratchFile, summaryOf } from '../support/recordings.js';
import { makeRootfs } from '../support/rootfs.js';
import { foldedOf, profiled, profileRun } from './folded.js';
import { recordedSamples } from './profiled-run.js';

/** Sampling's clock also runs while a hypervisor has the CPU, which a workload's own clock leaves out. */
const stolenMs = () => 10 * Number(readFileSync('/proc/stat', 'utf8').split(/\s+/)[8]);

/** Gives a check that a time is right within a share, and a few periods of the timer. */
function timeChecker() {
  const stolenBefore = stolenMs();
  return (ms: number, truth: number, share = 0.05, periods = 4) => {
    const [slack, stolen] = [share * truth + 5 * periods, stolenMs() - stolenBefore];
    expect(ms).toBeGreaterThanOrEqual(truth - slack);
    expect(ms).toBeLessThanOrEqual(truth + slack + stolen);
  };
}

async function startRecording(flags: string[], cli = CLI, file = scratchFile('record.arrows')) {
  const recorder = startProcess([...cli, 'record', '--profile', '-o', file, ...flags]);
  await eventually(() => existsSync(file) || recorder.child.exitCode !== null);
  const stop = async () => {
    recorder.child.kill('SIGINT');
    const { code, stderr } = await recorder.ended;
    expect(code, stderr).toBe(0);
    return { stderr, ...(await foldedOf(file)) };
  };
  return { ...recorder, file, stop };
}

/** Records a program that does its work between two lines. */
async function recordWaiting(command: string[], flags = (pid) => ['--pid', `${pid}`], between = () => {}) {
  const target = startProcess(command);
  await target.printed(/ready/);
  between();
  const recording = await startRecording(flags(target.child.pid));
  target.child.stdin.write('\n');
  await target.printed(/ready\nready/);
  return recording.stop();
}

describe.for([
  { name: 'in its cgroup', flags: [] },
  { name: 'by its tasks', flags: ['--no-cgroup'] },
])('a command that is sampled $name', ({ flags }) => {
  test('reads 3:1 with whole stacks, and adds up to its CPU time', async (context) => {
    need(context, 'perf');
    const expectTime = timeChecker();
    const { msOf, wholeShare, result } = await profileRun([profiled(), 'split', '1600'], flags);
    const shareOf = (path) => msOf(new RegExp(`^profiled[^;]*;_start;.*;main;${path};spin`)) / msOf();
    expect(Math.abs(shareOf('heavy') - 0.75)).toBeLessThanOrEqual(0.03);
    expect(Math.abs(shareOf('light') - 0.25)).toBeLessThanOrEqual(0.03);
    expect(wholeShare).toBeGreaterThan(0.99);
    expectTime(msOf(), 1000 * cpuSeconds(result), 0.05, 0);
  });

  test('has the name and the mappings of each moment, through a fork, a rename and an exec', async (context) => {
    need(context, 'perf');
    const expectTime = timeChecker();
    // Neither is position-independent, so the two programs lie at the same addresses.
    const command = [profiled('-no-pie'), 'lives', '200', workload('burn', '-no-pie'), '400'];
    const { msOf } = await profileRun(command, flags);
    expectTime(msOf(/^profiled.*;main;before_fork;spin/), 200);
    expectTime(msOf(/^renamed;.*;main;in_child;spin/), 200);
    expectTime(msOf(/^burn[^;]*;_start;.*;main/), 200);
    expect(msOf(/^burn.*;(spin|in_child)|^profiled.*;in_child/)).toBe(0);
  });
});

test('stacks are whole through a signal frame, the vDSO, recursion and a call that ends its function', async (context) => {
  need(context, 'perf');
  const expectTime = timeChecker();
  const { msOf } = await profileRun([profiled(), 'shapes', '200']);
  expectTime(msOf(/;_start;.*;main;interrupted;.*;on_signal;light;spin/), 200);
  expectTime(msOf(/;_start;.*;main;(descend;){31}spin/), 200);
  expectTime(msOf(/;_start;.*;main;ends_in_a_call;never_returns;spin/), 200);
  // Where the clock cannot be read in user mode, a plain user sees only a part of this.
  expect(msOf(/;_start;.*;main;reads_the_clock;.*clock_gettime/)).toBeGreaterThan(
    has('perf-kernel') ? 120 : 0,
  );
  expect(msOf(/\[broken stack\].*(spin|clock_gettime)/)).toBe(0);
});

test('a stack that is deeper than the copy is kept under one root, and the limit is named', async (context) => {
  need(context, 'perf');
  const expectTime = timeChecker();
  const { msOf, stderr } = await profileRun([profiled(), 'deep', '200']);
  expectTime(msOf(/^[^;]*;\[cut stack\];descend;.*;spin/), 200);
  expect(stderr).toMatch(/62(\.0)?\s+KiB/);
});

test('JIT code is named by the latest entry of its map, and a stack that breaks is kept and counted', async (context) => {
  need(context, 'perf');
  const expectTime = timeChecker();
  const { msOf, stdout, stderr } = await profileRun([profiled(), 'jit', '200']);
  // It is not a map that we asked for, so it is still there.
  rmSync(`/tmp/perf-${Number(stdout)}.map`);
  expectTime(msOf(/;_start;.*;main;run_jit;first/), 200);
  expectTime(msOf(/;_start;.*;main;run_jit;second/), 200);
  expectTime(msOf(/^[^;]*;\[broken stack\];frameless/), 200);
  expect(stderr).toMatch(/\d\d\.\d%.*broken/);
});

test('a JIT in a container is named from its own root, by its inner pid', async (context) => {
  need(context, 'perf', 'mounts', 'pid-namespace');
  const rootfs = makeRootfs(profiled());
  mkdirSync(join(rootfs, 'tmp'));
  // The host has another program at this path.
  copyFileSync(profiled(), join(rootfs, 'bin/true'));
  const expectTime = timeChecker();
  const command = ['unshare', '--pid', '--fork', '--mount', `--root=${rootfs}`, '/bin/true', 'jit', '100'];
  const { msOf, stdout } = await profileRun(command);
  expect(stdout).toBe('1\n');
  expectTime(msOf(/^true;_start;.*;main;run_jit;second/), 100);
});

test('a brief program under --rootfs is named from its own file', async (context) => {
  need(context, 'perf', 'mounts');
  const rootfs = makeRootfs(profiled());
  copyFileSync(profiled(), join(rootfs, 'bin/true'));
  const { msOf } = await profileRun(['/bin/true', 'split', '40'], ['--rootfs', rootfs]);
  expect(msOf(/^true;_start;.*;main;(heavy|light);spin/)).toBeGreaterThanOrEqual(20);
});

test('code whose place in the file is not its address is named and unwound', async (context) => {
  need(context, 'perf', 'program:ld.lld');
  const program = profiled('-fuse-ld=lld');
  const [, offset, address] = /LOAD\s+(\S+) (\S+).* R E /.exec(
    execFileSync('readelf', ['-lW', program], { encoding: 'utf8' }),
  );
  expect(Number(offset)).not.toBe(Number(address));
  const expectTime = timeChecker();
  expectTime((await profileRun([program, 'split', '200'])).msOf(/;_start;.*;main;(heavy|light);spin/), 200);
});

test("a program that is written over never gets its successor's names", async (context) => {
  need(context, 'perf');
  const script = 'for round in 1 2 3; do cp "$1" "$0"; "$0" 25; cp "$2" "$0"; "$0" split 25; done';
  const program = scratchFile('program');
  const { msOf, result, file } = await profileRun(
    sh(script, program, workload('burn', '-no-pie'), profiled('-no-pie')),
    ['--processes'],
  );
  expect(msOf(/^program;/)).toBeGreaterThan(60);
  for (const { pid, argv } of result.processTable.filter(({ name }) => name === 'program')) {
    const { stdout } = await isometer(['report', file, '--target', `${pid}`, '--folded', '-']).ended;
    // `burn` does its work in main itself, and the other does none there.
    const wrong = /^program;.*;(heavy|light|spin|before_fork|in_child|in_thread)\b/m;
    if (argv?.length === 2) expect(stdout).not.toMatch(wrong);
    else expect(stdout).not.toMatch(/^program;.*;main \d{5}/m);
  }
});

test('each of 200 threads is there, and work in parallel weighs what it does in series', async (context) => {
  need(context, 'perf', 'root');
  const expectTime = timeChecker();
  // The rings hold every sample, however long the recorder waits behind so many threads.
  const flags = [
    '--no-cgroup',
    '--profile-rate',
    '999',
    '--profile-buffer',
    `${Math.ceil(256 / cpus().length)}M`,
  ];
  const { msOf, file } = await profileRun([profiled(), 'threads', '8', '200'], flags);
  const chunks = readRecording(file).entries.filter(({ type }) => type === 'stacks');
  const tids = new Set(
    chunks.flatMap(({ threads }) => threads.filter(({ pid, tid }) => pid !== tid).map(({ tid }) => tid)),
  );
  expect(chunks.reduce((sum, { lost }) => sum + lost, 0)).toBe(0);
  expect(tids.size).toBe(200);
  // Each overshoots by up to a turn of its loop, and loses what is left of its last period on each CPU.
  expectTime(msOf(/;thread_main;in_thread;spin/), 1600, 0.2);
});

test('processes that are briefer than a period add up in a cgroup', async (context) => {
  need(context, 'perf-cgroup', 'cgroup:perf_event');
  const expectTime = timeChecker();
  const { msOf, result } = await profileRun(sh('for i in $(seq 400); do "$0" 2; done', workload('burn')));
  expectTime(msOf(), 1000 * cpuSeconds(result), 0.1);
  expect(msOf(/^burn;_start;.*;main/)).toBeGreaterThan(300);
});

test('page faults are sampled, and add up', async (context) => {
  need(context, 'perf');
  const { weightOf } = await profileRun(
    [profiled(), 'faults', '0', '200000'],
    ['--profile-event', 'page-faults', '--profile-rate', '1999'],
  );
  expect(weightOf(/;main;touch_pages$/) / 200_000).toBeCloseTo(1, 1);
  expect(weightOf(/;main;touch_pages$/) / weightOf()).toBeGreaterThan(0.98);
});

test("a brief process's faults never weigh more than were counted, while the kernel seeks its period", async (context) => {
  need(context, 'perf', 'perf-reads-inherited');
  const { weightOf, result, stderr } = await profileRun(
    [profiled(), 'faults', '0', '1000'],
    ['--no-cgroup', '--profile-event', 'page-faults'],
  );
  expect(weightOf()).toBeGreaterThan(0);
  // The profile also has the few faults from before the first exec.
  expect(weightOf()).toBeLessThanOrEqual(result.perf.page_faults.value + 100);
  expect(stderr).toMatch(/after its last sample is missing/);
});

test("a thread that calls exec does not bring its count to the next program's first sample", async (context) => {
  need(context, 'perf', 'perf-reads-inherited');
  const { weightOf, result } = await profileRun(
    [profiled(), 'thread-execs', '0', profiled(), 'faults', '0', '20000'],
    ['--no-cgroup', '--profile-event', 'page-faults', '--profile-rate', '1999'],
  );
  expect(weightOf(/;main;touch_pages$/)).toBeGreaterThan(0);
  expect(weightOf()).toBeLessThanOrEqual(result.perf.page_faults.value + 100);
});

test('a set-uid program that the kernel hides is said to be missing', async (context) => {
  need(context, 'perf', 'setuid');
  const program = scratchFile('privileged');
  copyFileSync(profiled(), program);
  const command = sh('"$0" split 1', program);
  expect((await profileRun(command, ['--no-cgroup'])).stderr).not.toMatch(/set-uid/);
  chownSync(program, 65534, 65534);
  chmodSync(program, 0o4755);
  expect((await profileRun(command, ['--no-cgroup'])).stderr).toMatch(/lacks a set-uid/);
});

describe('a process that is already running', () => {
  test('has each thread sampled once, though some are born while it is attached to', async (context) => {
    need(context, 'perf');
    // Each thread lives for one period and a bit.
    const target = startProcess([profiled(), 'relays', '6']);
    await target.printed(/ready\nready/);
    const recording = await startRecording(['--pid', `${target.child.pid}`]);
    await eventually(async () => (await foldedOf(recording.file).catch(() => undefined))?.msOf() > 250);
    target.child.stdin.end();
    await recording.ended;
    const samples = recordedSamples(recording.file).filter(({ names }) => names.includes('relay'));
    expect(samples.length / new Set(samples.map(({ tid }) => tid)).size).toBeLessThan(1.3);
  });

  test('is read through a living thread once its main thread has exited', async (context) => {
    need(context, 'perf');
    const target = startProcess([profiled(), 'main-exits', '60000']);
    await eventually(() => / Z /.test(readFileSync(`/proc/${target.child.pid}/stat`, 'utf8')));
    const recording = await startRecording(['--pid', `${target.child.pid}`]);
    await eventually(async () => (await foldedOf(recording.file).catch(() => undefined))?.msOf() > 50);
    const { msOf } = await recording.stop();
    expect(msOf(/;thread_main;in_thread;spin/)).toBe(msOf());
  });

  test('keeps its names after its file has been deleted', async (context) => {
    need(context, 'perf');
    const program = scratchFile('doomed');
    copyFileSync(profiled(), program);
    const expectTime = timeChecker();
    const { msOf } = await recordWaiting([program, 'waits', '200'], undefined, () => rmSync(program));
    expectTime(msOf(/^doomed;_start;.*;main;heavy;spin/), 200);
  });

  test('is found among all those of the host', async (context) => {
    need(context, 'perf-cgroup');
    const program = scratchFile(`p${process.pid}`);
    copyFileSync(profiled(), program);
    const { msOf } = await recordWaiting([program, 'waits', '500'], () => [
      '--host',
      '--profile-rate',
      '499',
    ]);
    // A CPU's timer is not the task's, so on a busy host this is a random share.
    expect(msOf(new RegExp(`^p${process.pid};_start;.*;main;heavy;spin`)) / 500).toBeCloseTo(1, 0);
    expect(msOf(/^swapper/)).toBe(0);
  });

  test('loses samples while the recorder is stopped, and the summary and the page say so', async (context) => {
    need(context, 'perf');
    const target = startProcess([profiled(), 'waits', '300']);
    await target.printed(/ready/);
    const recording = await startRecording(['--pid', `${target.child.pid}`, '--profile-buffer', '64K']);
    recording.child.kill('SIGSTOP');
    target.child.stdin.write('\n');
    await target.printed(/ready\nready/);
    recording.child.kill('SIGCONT');
    const { stderr } = await recording.stop();
    const { warnings, stacks } = await summaryOf(recording.file);
    expect(stacks.lost).toBeGreaterThan(0);
    if (has('perf-counts-losses')) expect(stacks.lost + stacks.samples).toBeGreaterThanOrEqual(54);
    expect(stderr).toMatch(/lost/);
    expect(warnings.join()).toMatch(/lost.*--profile-buffer/);
    expect((await isometer(['report', recording.file, '--html', '-']).ended).stdout).toMatch(
      /lost.*--profile-buffer/,
    );
  });
});

describe('with few rights', () => {
  test("the kernel's time is one frame where its addresses are hidden", async (context) => {
    need(context, 'perf-kernel', 'drop-capabilities', 'kallsyms-need-syslog');
    const file = scratchFile('hidden.arrows');
    const dropped = ['setpriv', '--bounding-set=-syslog', '--inh-caps=-syslog'];
    const run = ['run', '--profile', '--record', file, '--', profiled(), 'faults', '0', '100000'];
    expect((await startProcess([...dropped, ...CLI, ...run]).ended).stderr).toMatch(/CAP_SYSLOG/);
    const { msOf } = await foldedOf(file);
    expect(msOf(/;touch_pages;(\w+;)?\[kernel\]$/) / msOf()).toBeGreaterThan(0.3);
    expect(msOf(/\[kernel\];/)).toBe(0);
  });

  test('programs that are too many to keep open leave the run whole, and the limit is named', async (context) => {
    need(context, 'perf', 'program:prlimit');
    const limit = 112 + 8 * cpus().length;
    const script = 'for i in $(seq $2); do cp "$1" "$0$i"; "$0$i" split 2 & done; wait';
    const command = sh(script, scratchFile('copy'), profiled(), `${limit}`);
    const run = ['run', '--profile-rate', '1999', '--', ...command];
    const { code, stderr } = await startProcess(['prlimit', `--nofile=${limit}`, ...CLI, ...run]).ended;
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/no names.*too many files are open/s);
  });

  test('rings shrink to the memory that may be locked', async (context) => {
    need(context, 'perf-for-users', 'program:prlimit', ...(isRoot ? ['drop-capabilities'] : []));
    const plain = isRoot ? ['setpriv', '--bounding-set=-all', '--inh-caps=-all'] : [];
    const file = scratchFile('small.arrows');
    const run = [
      'run',
      '--no-cgroup',
      '--profile-buffer',
      '1G',
      '--record',
      file,
      '--',
      profiled(),
      'split',
      '200',
    ];
    const { stderr } = await startProcess(['prlimit', '--memlock=1048576', ...plain, ...CLI, ...run]).ended;
    expect(stderr).toMatch(/--profile-buffer was cut to .* ulimit -l/s);
    expect((await foldedOf(file)).msOf(/;_start;.*;main;heavy;spin/)).toBeGreaterThan(100);
  });
});
