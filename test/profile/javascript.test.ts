// JavaScript names: from real Node programs of each version, and from V8's map entries one at a time.
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ProfileBuilder } from '../../lib/profile/builder.js';
import { type Frame, MARKS } from '../../lib/profile/model.js';
import { JavaScriptNames } from '../../lib/sampling/stacks/javascript.js';
import { otherNode } from '../support/capabilities.js';
import { SLEEP, scratchDirectory, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { isometer, startProcess } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';
import { scratchFile } from '../support/recordings.js';
import { recordedSamples, samplesOf, weightOf } from './profiled-run.js';

const TWO_PATHS = join(projectRoot, 'test/workloads/two-paths.cjs');
const ONLY_INTERPRETED = '--no-opt --no-maglev --no-sparkplug';
const mapOf = (pid: number | string) => `/tmp/perf-${pid}.map`;
const lineOf = (file: string, text: string) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .findIndex((line) => line.includes(text)) + 1;

/** V8 compiles a pattern once it has been used, so the short text comes first. */
const ORIGINAL = `interface Unused {
  field: number;
}

function computeSlowly(text: string): number {
  const start = process.cpuUsage().user;
  let sum = 0;
  while (process.cpuUsage().user - start < 100_000) for (let step = 0; step < 50_000; step++) sum += step % 7;
  /^(a+)+$/.test(text);
  return sum;
}

const arrowCaller = (text: string) => computeSlowly('') + computeSlowly(text);

console.log(process.pid, arrowCaller(\`\${'a'.repeat(22)}b\`), arrowCaller.length);
`;

/** Minifies that program into `out/`, beside a `src/`. */
function compile(sourcemap: 'inline' | 'linked', directory = scratchDirectory()) {
  const [source, outfile] = [join(directory, 'src/slow one.ts'), join(directory, 'out/é b.mjs')];
  mkdirSync(dirname(source));
  writeFileSync(source, ORIGINAL);
  buildSync({ entryPoints: [source], outfile, sourcemap, minify: true, bundle: true, format: 'esm' });
  return { source, outfile };
}

describe.for(['own', '22', '24'])('under run --profile, on Node %s', (version) => {
  const needNode = (context) => {
    need(context, 'perf', ...(version === 'own' ? [] : [`node:${version}`]));
    return version === 'own' ? process.execPath : otherNode(version);
  };

  test('a startup snapshot that it builds can be used afterwards', async (context) => {
    const node = needNode(context);
    const [script, blob] = [scratchFile('start.cjs'), scratchFile('start.blob')];
    writeFileSync(script, 'globalThis.answer = 42;');
    const build = [node, '--snapshot-blob', blob, '--build-snapshot', script];
    expect((await isometer(['run', '--profile', '--', ...build]).ended).stderr).toMatch(/startup\s+snapshot/);
    expect((await startProcess([node, '--snapshot-blob', blob, '-p', 'answer']).ended).stdout).toBe('42\n');
  });

  test('a 3:1 split, a worker, and an interpreted, minified child are named', async (context) => {
    const node = needNode(context);
    const record = scratchFile('a.arrows');
    const { source, outfile } = compile(version === '22' ? 'inline' : 'linked');
    const command = sh(`"$0" "$1" 600 && "$0" ${ONLY_INTERPRETED} "$2"`, node, TWO_PATHS, outfile);
    const { code, stdout, stderr } = await isometer([
      'run',
      '--profile-rate',
      '499',
      '--record',
      record,
      '--',
      ...command,
    ]).ended;
    expect([code, stderr.match(/warning: .*(JIT|lacks|source map).*/g)]).toEqual([0, null]);
    const samples = recordedSamples(record);
    const under = (name: string) => samples.filter(({ names }) => names.includes(name));
    const frameNamed = (name: string) => under(name)[0]?.frames.find((frame) => frame.name === name);

    const used = JSON.parse(stdout.split('\n')[0]);
    const [heavy, light] = [weightOf(under('heavy')), weightOf(under('light'))];
    expect(Math.abs(heavy / (heavy + light) - used.heavy / (used.heavy + used.light))).toBeLessThan(0.03);
    const spinning = under('spin').filter(({ pid, tid }) => tid === pid);
    const whole = spinning.filter(
      ({ frames, names }) =>
        frames[0].kind !== 'mark' &&
        names.some((name) => name.startsWith('node::Start')) &&
        /\(top level\),(heavy|light),spin/.test(`${names}`),
    );
    expect(weightOf(whole) / weightOf(spinning)).toBeGreaterThan(0.95);
    expect(frameNamed('spin')).toEqual({
      name: 'spin',
      kind: 'javascript',
      file: TWO_PATHS,
      line: lineOf(TWO_PATHS, 'function spin'),
    });
    expect(under('inWorker').filter(({ pid, tid }) => pid === used.pid && tid !== pid)).not.toEqual([]);

    for (const name of ['computeSlowly', 'arrowCaller'])
      expect(frameNamed(name)).toEqual({
        name,
        kind: 'javascript',
        file: source,
        line: lineOf(source, name),
      });
    // The loop runs in the interpreter's handlers, whose time is that of the function and not of its caller.
    const interpreted = under('arrowCaller').filter(({ names }) => !names.includes('[regular expression]'));
    const inLoop = interpreted.filter(({ names }) => names.at(-1) === 'computeSlowly');
    expect(weightOf(inLoop) / weightOf(interpreted)).toBeGreaterThan(0.6);
    expect(weightOf(under('computeSlowly')) / weightOf(under('arrowCaller'))).toBeGreaterThan(0.95);
    expect(under('[regular expression]').filter(({ names }) => names.includes('computeSlowly'))).not.toEqual(
      [],
    );
  });

  test('no file is left by children that are short, elsewhere or killed, nor after an interrupt', async (context) => {
    const node = needNode(context);
    const cwd = scratchDirectory();
    for (const name of ['a', 'b/c']) mkdirSync(join(cwd, name), { recursive: true });
    const script = `
      "$0" -p process.pid
      (cd a; "$0" -p 'process.chdir("../b/c"); new worker_threads.Worker("", { eval: true }); process.pid')
      (cd b; "$0" -e 'console.log(process.pid); process.kill(process.pid, "SIGKILL")')
      exec "$0" -e 'console.log(process.pid, "waits"); setInterval(() => {}, 1000)'`;
    const run = isometer(['run', '--profile', '--', ...sh(script, node)], { cwd });
    await run.printed(/waits/);
    const maps = run.output.stdout.match(/\d+/g).map(mapOf);
    expect([maps.length, existsSync(maps[3])]).toEqual([4, true]);
    // The log of a process that still runs is gone already.
    await eventually(() => readdirSync(cwd).length === 2);
    run.child.kill('SIGTERM');
    expect((await run.ended).code).toBe(143);
    expect(maps.filter((map) => existsSync(map))).toEqual([]);
    expect(readdirSync(cwd, { recursive: true }).sort()).toEqual(['a', 'b', 'b/c']);
  });
});

test('the files of a Node 24 that came and went while isometer was stopped are found too', async (context) => {
  need(context, 'perf', 'node:24');
  const cwd = scratchDirectory();
  mkdirSync(join(cwd, 'a'));
  const script = 'echo ready; read go; cd a; "$0" -p process.pid; ls';
  const run = isometer(['run', '--profile', '--', ...sh(script, otherNode('24'))], { cwd });
  await run.printed(/ready/);
  run.child.kill('SIGSTOP');
  run.child.stdin.write('\n');
  const [, pid] = await run.printed(/(\d+)\nisolate-.*v8.log/);
  run.child.kill('SIGCONT');
  await run.ended;
  expect([existsSync(mapOf(pid)), readdirSync(join(cwd, 'a'))]).toEqual([false, []]);
});

test('in a directory where it could not create its log, only a Node that writes none gets the flags', async (context) => {
  need(context, 'root');
  const cwd = scratchDirectory();
  const rootOnly = ['run', '--profile', '--user', '65534:65534', '--', 'printenv', 'NODE_OPTIONS'];
  writeFileSync(join(cwd, 'node'), '#!/bin/sh\necho v24.0.0\n', { mode: 0o755 });
  const env = { PATH: `${cwd}:/usr/bin:/bin` };
  chmodSync(cwd, 0o755);
  expect((await isometer(rootOnly, { cwd, env }).ended).stdout).toBe('');
  writeFileSync(join(cwd, 'node'), '#!/bin/sh\necho v22.0.0\n');
  expect((await isometer(rootOnly, { cwd, env }).ended).stdout).toContain('--perf-basic-prof');
});

test("the user's options stay, and so do the files that the user or another JIT asked for", async (context) => {
  need(context, 'perf');
  const cwd = scratchDirectory();
  // It waits, so that its command line can be read on a busy machine too.
  const waits = '-e "console.log(process.pid); process.stdin.once(\'data\', () => process.exit())"';
  writeFileSync(
    join(cwd, 'script'),
    `echo "$NODE_OPTIONS"
    sh -c 'echo "1000 10 Ljava/lang/Object;::hashCode" >/tmp/perf-$$.map; echo $$'
    "$1" --perf-basic-prof ${waits}
    "$1" --prof -p process.pid`,
  );
  const env = { ...process.env, NODE_OPTIONS: '--no-warnings' };
  const run = isometer(['run', '--profile', '--', 'sh', 'script', process.execPath], { cwd, env });
  await run.printed(/\n\d+\n\d+\n/);
  run.child.stdin.write('\n');
  const [options, ...pids] = (await run.ended).stdout.trim().split('\n');
  onTestFinished(() => {
    for (const pid of pids) rmSync(mapOf(pid), { force: true });
  });
  expect(options).toMatch(/^--no-warnings --perf-basic-prof/);
  expect(pids.map((pid) => existsSync(mapOf(pid)))).toEqual([true, true, false]);
  expect(
    readdirSync(cwd)
      .flatMap((name) => /-(\d+)-v8.log/.exec(name)?.[1] ?? [])
      .sort(),
  ).toEqual(pids.slice(1).sort());
});

/** A frame that begins with `=` is native, and one in `MARKS` is a mark. */
function frameOf(text: string | Frame): Frame {
  if (typeof text !== 'string') return text;
  if (text === MARKS.broken) return { name: text, kind: 'mark' };
  return text.startsWith('=') ? { name: text.slice(1), kind: 'native' } : { name: text, kind: 'jit' };
}

/** Names one stack, which a process was sampled in many times. */
function named(stack: (string | Frame)[], pid = 1, process = 'node') {
  const each = (value: number) => Array<number>(50).fill(value);
  const { chunk, warnings } = new JavaScriptNames().apply({
    fromSeconds: 0,
    toSeconds: 1,
    frames: stack.map(frameOf),
    threads: [{ pid, tid: pid, process, name: process }],
    leaves: stack.map((_, at) => at),
    callers: stack.map((_, at) => at - 1),
    stepMicros: each(5000),
    sampleStacks: each(stack.length - 1),
    sampleThreads: each(0),
    weights: each(1),
    lost: 0,
  });
  const builder = new ProfileBuilder();
  builder.add(chunk);
  return { ...samplesOf(builder.build())[0], warnings };
}

test.for<[string, string, string?, number?]>([
  ...['~', '^', '+', '*', "+'", "*'"].map((tier): [string, string, string, number] => [
    `JS:${tier}spin /a/b.js:3:14`,
    'spin',
    '/a/b.js',
    3,
  ]),
  ['LazyCompile:*old /a/b.js:3', 'old', '/a/b.js', 3],
  ['JS:~ /a/b.js:5:37', '(anonymous)', '/a/b.js', 5],
  ['JS:~ /a/b.js:1:1', '(top level)', '/a/b.js', 1],
  ['Eval:~ /a/b.js:1:1', '(top level)', '/a/b.js', 1],
  ['Script:~ file:///d%20%C3%A9:x/m.mjs:1:1', '(top level)', '/d é:x/m.mjs', 1],
  ['JS:~caféλ𝒳 /d é:x/p q.js:2:17', 'caféλ𝒳', '/d é:x/p q.js', 2],
  ['JS:~get size /a/b.js:3:26', 'get size', '/a/b.js', 3],
  ['JS:~GET /users /a/b.js:3:26', 'GET /users', '/a/b.js', 3],
  [
    'JS:^Module._load node:internal/modules/cjs/loader:1:24',
    'Module._load',
    'node:internal/modules/cjs/loader',
    1,
  ],
  ['JS:~get [worker eval]:1:18', 'get', '[worker eval]', 1],
  ['JS:~evaluated :1:13', 'evaluated', undefined, 1],
  ['JS:*t /a/min.js:1:5012', 't (column 5012)', '/a/min.js', 1],
  ['JS:wasm-function[0]-0-liftoff', 'wasm-function[0]'],
  ['RegExp:a+b: c', 'RegExp /a+b: c/'],
  ["RegExp.> src: '%[df]' flags: 'g'", 'RegExp /%[df]/g'],
])('the entry %s is read', ([entry, name, file, line]) => {
  expect(named([entry]).frames).toEqual([{ name, kind: 'javascript', file, line }]);
});

test("another JIT's names stay as they are, without the root of their process", () => {
  const frames = ['Ljava/util/HashMap;::get', 'py::main:/a.py', 'Function:Foo'].map(frameOf);
  expect(named(frames.map((frame) => ({ ...frame, file: '/proc/7/root' }))).frames).toEqual(frames);
});

test("V8's builtins give their time to the function, but an unnamed function does not give its own to its caller", () => {
  const [outer, inner] = ['JS:~outer /a.js:2:3', 'JS:*inner /a.js:5:3'];
  const stack = ['=main', '=Builtins_JSEntry', outer, 'Builtin:ArrayMap', inner, 'BytecodeHandler:Add'];
  expect(named(stack).names).toEqual(['main', 'outer', 'inner']);
  expect(named([outer, '=Builtins_CEntry_Return1', '=v8::Heap::Scavenge']).names).toEqual([
    'outer',
    'v8::Heap::Scavenge',
  ]);
  expect(named([outer, '=Builtins_InterpreterEntryTrampoline', '=Builtins_AddHandler']).names).toEqual([
    'outer',
    '[interpreted JavaScript]',
  ]);
  expect(named([MARKS.broken, '=Builtins_LoadIC']).names).toEqual([MARKS.broken, 'Builtins_LoadIC']);
});

test('a source map is found under the root of its process, and is not used for a script that has changed', () => {
  const root = scratchDirectory();
  const { outfile } = compile('linked', root);
  const text = readFileSync(outfile, 'utf8');
  const { 1: short, 0: head, index } = /function (\w+)(?=\()/.exec(text);
  const entry = {
    name: `JS:*${short} /out/é b.mjs:1:${index + head.length + 1}`,
    kind: 'jit',
    file: root,
  } as const;
  expect(named([entry]).frames).toEqual([
    { name: 'computeSlowly', kind: 'javascript', file: '/src/slow one.ts', line: 5 },
  ]);

  const unmapped = [{ name: short, kind: 'javascript', file: '/out/é b.mjs', line: 1 }];
  writeFileSync(outfile, `/* moved */${text}`);
  expect(named([entry])).toMatchObject({ frames: unmapped, warnings: [] });
  writeFileSync(outfile, text);
  writeFileSync(`${outfile}.map`, '{"version":');
  const warnings = ['the source map of /out/é b.mjs was not applied: it is not JSON'];
  expect(named([entry])).toMatchObject({ frames: unmapped, warnings });
  rmSync(`${outfile}.map`);
  expect(named([entry])).toMatchObject({ frames: unmapped, warnings: [] });
});

test.for([
  ['', '--perf-basic-prof and --interpreted-frames-native-stack'],
  ['--perf-basic-prof', '--interpreted-frames-native-stack'],
  ['--interpreted-frames-native-stack', '--perf-basic-prof'],
])('record says what a running Node with "%s" lacks', async ([given, lacking], context) => {
  need(context, 'perf');
  const program = 'console.log("ready"); function f() { for (;;); } f()';
  const options = { cwd: scratchDirectory(), env: { NODE_OPTIONS: given } };
  const node = startProcess([process.execPath, ...ONLY_INTERPRETED.split(' '), '-e', program], options);
  onTestFinished(() => rmSync(mapOf(node.child.pid), { force: true }));
  await node.printed(/ready/);
  const flags = ['--pid', `${node.child.pid}`, '--profile-rate', '999', '-o', scratchFile('a.arrows')];
  const record = isometer(['record', ...flags]);
  await eventually(() => record.output.stderr.includes(' lacks '));
  expect(record.output.stderr).toContain(`(pid ${node.child.pid}) lacks ${lacking}, so`);
});

test('a process of another JIT is warned of if most of its frames have no names', () => {
  const { pid } = startProcess(SLEEP).child;
  const unnamed = '[unnamed JIT code]';
  expect(named(['LMain;::run', unnamed, unnamed], pid, 'java').warnings).toEqual([
    expect.stringContaining(`most of the JIT frames of java (pid ${pid}) have no names`),
  ]);
  expect(named(['LMain;::run', 'LMain;::step', unnamed], pid, 'java').warnings).toEqual([]);
});
