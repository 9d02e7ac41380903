// A probe runs with and without isometer, from the same random state, and must see the same.
import { spawnSync } from 'node:child_process';
import { constants, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { constants as os } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scratchTree } from '../properties/support.js';
import { need } from '../support/needs.js';
import { projectRoot, workload } from '../support/programs.js';

const RUNS = Number(process.env.INHERITANCE_RUNS ?? 12);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const { root, write } = scratchTree();
const BIN = join(root, 'isometer');
symlinkSync(join(projectRoot, 'dist/cli.cjs'), BIN);
const PROBE = workload('probe-state');
const PATH = `PATH=${dirname(process.execPath)}:/usr/bin:/bin`;

const hex = (text: string) => Buffer.from(text, 'latin1').toString('hex');
const bytes = fc.string({ unit: fc.integer({ min: 1, max: 255 }).map((code) => String.fromCharCode(code)) });

// The shell that the bin starts in takes SIGCHLD over before the script's first line, as docs/run.md says.
const signals = fc.bigInt(0n, 2n ** 64n - 1n).map((set) => set & ~(1n << BigInt(os.signals.SIGCHLD - 1)));

/** By resource. They leave room for a shell and for Node to run. */
const LOWEST_LIMITS = [100, 1e6, 2 ** 34, 2 ** 22, 0, 0, 50_000, 40, 0, 2 ** 40, 0, 1000, 0, 0, 0, 1e6];
const limits = fc.tuple(
  ...LOWEST_LIMITS.map((lowest, resource) =>
    fc.nat(5000).map((more) => `limit=${resource},${lowest + more}`),
  ),
);

const flags = fc.constantFrom(0, constants.O_NONBLOCK);
const stream = (fd: number) =>
  fc.oneof(
    fc.constant(`close=${fd}`),
    flags.map((flag) => `open=${fd},${flag},${join(root, `stream-${fd}`)}`),
    flags.map((flag) => `open=${fd},${flag},/dev/null`),
    flags.map((flag) => `open=${fd},${flag},socket`),
  );
const descriptor = (fd) =>
  fc
    .tuple(fd, flags, fc.constantFrom('pipe', 'socket', 'eventfd', '/dev/null', join(root, 'file')))
    .map((parts) => `open=${parts}`);
const descriptors = fc.oneof(
  fc.array(descriptor(fc.oneof(fc.integer({ min: 3, max: 20 }), fc.integer({ min: 3, max: 300 })))),
  // With no gap, which is where Node stops marking them close-on-exec.
  fc.tuple(...Array.from({ length: 14 }, (_, index) => descriptor(fc.constant(3 + index)))),
);

const FOR_NODE = [
  'NODE_OPTIONS=--require=/no/such/module',
  'NODE_EXTRA_CA_CERTS=/no/such/\xe9',
  'NODE_CHANNEL_FD=3',
  `NODE_V8_COVERAGE=${join(root, 'coverage')}`,
  'UV_THREADPOOL_SIZE=1',
  'ISOMETER_ENTRY=mine',
  'ISOMETER_ENTRY_NODE_OPTIONS=mine',
];
const FOR_SHELLS = [
  'PWD=/no/such',
  'OLDPWD=',
  '_=x',
  'SHLVL=7',
  'IFS=e',
  'PS1=$',
  'OPTIND=3',
  'PPID=1',
  'isometer_root=/',
];
const variable = fc.oneof(
  fc.constantFrom(...FOR_NODE),
  fc.constantFrom(...FOR_SHELLS),
  fc
    .tuple(fc.constantFrom('A', 'b', 'a.b', 'x-y', '1', '', 'f%%', '\xe9'), bytes)
    .map((pair) => pair.join('=')),
  fc.constantFrom('no equals sign', ''),
);

const states = fc.record({
  ignored: signals,
  blocked: signals,
  streams: fc.tuple(stream(0), stream(1), stream(2)),
  descriptors,
  limits,
  umask: fc.nat(0o777),
  nice: fc.nat(1),
  // ADDR_NO_RANDOMIZE
  personality: fc.constantFrom(0, 0x40000),
  before: fc.array(variable),
  after: fc.array(variable),
  words: fc.array(bytes, { maxLength: 4 }),
});

const settingsOf = (state) => [
  `ignore=${state.ignored.toString(16)}`,
  `block=${state.blocked.toString(16)}`,
  ...state.streams,
  ...state.descriptors,
  ...state.limits,
  ...['umask', 'nice', 'personality'].map((name) => `${name}=${state[name]}`),
  ...[...state.before, PATH, ...state.after].map((entry) => `env=${hex(entry)}`),
];

/** Runs a command, and returns what the probe wrote to each of the files. */
function observe(settings: string[], command: string[], files = ['seen']): string[][] {
  for (const name of [...files, 'stream-2']) rmSync(join(root, name), { force: true });
  const errors = write('stream-2', '');
  const { status, stderr } = spawnSync(workload('with-state'), [...settings, '--', ...command], {
    cwd: root,
  });
  expect(status, `${stderr}${readFileSync(errors)}`).toBe(0);
  return files.map((name) => readFileSync(join(root, name), 'latin1').trimEnd().split('\n'));
}

/** What makes a case worth having, by what the probe saw without isometer. */
const TRAITS = {
  'a closed stream': (seen) => seen.filter((line) => /^fd [012] /.test(line)).length < 3,
  'a stream that does not block': (seen) =>
    seen.some((line) => /^fd [012] .* flags \d*[4-7]\d{3}$/.test(line)),
  "a descriptor that looks like Node's own": (seen) =>
    seen.some((line) => /^fd \d+ (anon_inode|pipe)/.test(line)),
  'an ignored signal': (seen) => seen.some((line) => /SigIgn:\s0*[^0]/.test(line)),
  'a variable that Node obeys': (seen) => seen.some((line) => line.startsWith('variable NODE_')),
  'a variable that a shell drops': (seen) => seen.some((line) => /^variable [^=]*[^\w=]/.test(line)),
  'a byte that is not ASCII': (seen) => seen.some((line) => /^variable .*\\x[89a-f]/.test(line)),
};

/** `compare` returns what the probe saw without isometer. */
function checkEveryState(compare: (state) => string[], runs = RUNS): void {
  const accepted: string[][] = [];
  fc.assert(
    fc.property(states, (state) => void accepted.push(compare(state))),
    {
      seed: SEED,
      numRuns: runs,
      interruptAfterTimeLimit: 30_000 + runs * 2000,
      markInterruptAsFailure: true,
    },
  );
  expect(accepted).toHaveLength(runs);
  expect(Object.keys(TRAITS).filter((trait) => !accepted.some(TRAITS[trait]))).toEqual([]);
}

const compareRun = (bin: string[]) => (state) => {
  const probe = [PROBE, 'seen', ...state.words.map((word) => `hex:${hex(word)}`)];
  const [alone] = observe(settingsOf(state), probe);
  expect(observe(settingsOf(state), [...bin, 'run', '-q', '--', ...probe])).toEqual([alone]);
  return alone;
};

test('the command of run sees what it would without isometer', { timeout: 0 }, () => {
  checkEveryState(compareRun([BIN]));
});

test('so it does where /bin/sh is bash', { timeout: 0 }, (context) => {
  need(context, 'program:/bin/bash');
  symlinkSync('/bin/bash', join(root, 'sh'));
  // bash sets its mask through libc, which unblocks the two signals that it keeps for itself.
  const compare = compareRun([join(root, 'sh'), BIN]);
  checkEveryState((state) => compare({ ...state, blocked: state.blocked & ~(0b11n << 31n) }));
});

test('the commands and hooks of bench see it too, but for their input and their number', {
  timeout: 0,
}, () => {
  const butInput = (seen) => seen.filter((line) => !line.startsWith('fd 0 '));
  checkEveryState((state) => {
    const settings = settingsOf(state);
    const [alone] = observe(settings, [PROBE, 'seen']);
    const [numbered] = observe([...settings, `env=${hex('HYPERFINE_ITERATION=0')}`], [PROBE, 'seen']);
    const hooks = ['--setup', `${PROBE} setup`, '--prepare', `${PROBE} prepare`];
    const bench = [
      BIN,
      'bench',
      '-N',
      '--runs=1',
      '--show-output',
      '--style=none',
      ...hooks,
      `${PROBE} seen`,
    ];
    const seen = observe(settings, bench, ['setup', 'prepare', 'seen']);
    expect(seen.map(butInput)).toEqual([alone, numbered, numbered].map(butInput));
    for (const [input] of seen) expect(input).toMatch(/^fd 0 \/dev\/null /);
    return alone;
  });
});

test('an environment too large to copy beside itself, and a long variable that a shell drops, are kept', () => {
  const env = { PATH: PATH.slice(5), 'a.b': 'x'.repeat(90_000) };
  for (let index = 0; index < 5000; index++) env[`V${index}`] = 'x'.repeat(240);
  const seen = ([program, ...args]) => {
    expect(spawnSync(program, args, { cwd: root, env, stdio: 'ignore' }).status).toBe(0);
    return readFileSync(join(root, 'seen'), 'latin1').match(/^variable .*/gm);
  };
  expect(seen([BIN, 'run', '--', PROBE, 'seen'])).toEqual(seen([PROBE, 'seen']));
});

test('node dist/cli.cjs passes on descriptors and the bytes of arguments', () => {
  const settings = ['open=3,0,file', 'open=7,0,socket', 'open=40,0,file', `env=${hex(PATH)}`];
  const probe = [PROBE, 'seen', `hex:${hex('caf\xe9')}`];
  const seen = (command) => observe(settings, command)[0].filter((line) => /^(fd|argument) /.test(line));
  expect(seen([process.execPath, BIN, 'run', '--', ...probe])).toEqual(seen(probe));
});
