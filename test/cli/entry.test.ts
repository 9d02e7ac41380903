// The package's bin: how it finds its parts, and what it makes of signals, variables and arguments.
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchTree } from '../properties/support.js';
import { eventually } from '../support/machine.js';
import { CLI, nodeProgram, startProcess } from '../support/node-process.js';
import { projectRoot, workload } from '../support/programs.js';

const { root, write } = scratchTree();
const BIN = CLI.slice(1);
const BUILD = join(projectRoot, 'build/Release');
const finish = (command: string[], options = {}) => startProcess(command, { cwd: root, ...options }).ended;
const after = (script: string, command: string[]) => ['sh', '-c', `${script}; exec "$@"`, 'sh', ...command];

describe('in a package', () => {
  /** Returns a link to the bin of a copy that has native code in that directory, if any. */
  function install(name: string, nativeDirectory?: string): string {
    const home = join(root, `${name} *`);
    for (const part of [
      'package.json',
      'dist/cli.cjs',
      'dist/cli-bundle.js',
      'dist/usage-bundle.js',
      'dist/run-bundle.js',
    ])
      cpSync(join(projectRoot, part), join(home, part));
    symlinkSync(join(projectRoot, 'node_modules'), join(home, 'node_modules'));
    if (nativeDirectory) {
      mkdirSync(join(home, nativeDirectory), { recursive: true });
      for (const file of ['isometer.node', 'isometer-launcher'])
        symlinkSync(join(BUILD, file), join(home, nativeDirectory, file));
    }
    symlinkSync(`${name} */dist/cli.cjs`, join(root, name));
    return `./${name}`;
  }
  const limitSeenThrough = async (bin: string, ISOMETER_NATIVE_DIR?: string) => {
    const command = after('ulimit -Sn 200', [bin, 'run', '-q', 'sh', '-c', 'ulimit -Sn']);
    const { stdout, stderr } = await finish(command, { env: { ...process.env, ISOMETER_NATIVE_DIR } });
    return stdout + stderr;
  };

  test("it takes this machine's prebuild", async () => {
    const bin = install('prebuilt', `prebuilds/linux-${process.arch}`);
    write(`prebuilt */prebuilds/linux-${process.arch === 'x64' ? 'arm64' : 'x64'}/isometer-launcher`, '');
    expect(await limitSeenThrough(bin)).toBe('200\n');
  });

  test('with a launcher that cannot run here it gives help', async () => {
    const bin = install('foreign');
    chmodSync(write('foreign */build/Release/isometer-launcher', '\x7fELF\0('), 0o755);
    expect(await finish([bin, '--help'])).toMatchObject({ code: 0, stderr: '' });
  });

  test('with no native code it gives help and advice, and obeys ISOMETER_NATIVE_DIR', async () => {
    const bin = install('bare');
    expect(await finish([bin, '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Usage'),
      stderr: '',
    });
    expect(await limitSeenThrough(bin)).toMatch(/^isometer: .*cannot load the native addon/);
    expect(await limitSeenThrough(bin, BUILD)).toBe('200\n');
  });
});

test.each(['HUP', 'INT', 'QUIT'])('record runs on through a SIG%s that its caller ignores', async (name) => {
  const file = join(root, `${name}.arrows`);
  const record = [...BIN, 'record', '--host', '--duration=1s', '--output', file];
  const { child, ended } = startProcess(after(`trap "" ${name}`, record));
  await eventually(() => existsSync(file));
  child.kill(`SIG${name}`);
  expect((await ended).code).toBe(0);
  const { toSeconds } = JSON.parse((await finish([...BIN, 'report', file, '--json=-'])).stdout);
  expect(toSeconds).toBeGreaterThan(0.8);
});

test("a script's record & stops at its kill -INT", async () => {
  const file = join(root, 'background.arrows');
  const script = '"$@" & until [ -s "$0" ]; do sleep 0.05; done; kill -INT $!; wait $!';
  const record = [...BIN, 'record', '--host', '--duration=60s', '--output', file];
  expect((await finish(['sh', '-c', script, file, ...record])).code).toBe(0);
  const { toSeconds } = JSON.parse((await finish([...BIN, 'report', file, '--json=-'])).stdout);
  expect(toSeconds).toBeLessThan(30);
});

test("only a command that starts no program obeys Node's variables itself", async () => {
  const preload = write('preload.cjs', 'console.error("loaded into", process.argv[2] ?? "the command")');
  const env = { ...process.env, NODE_OPTIONS: `--require ${preload}` };
  const run = await finish([...BIN, 'run', '-q', process.execPath, '-e', '0'], { env });
  expect(run.stderr).toBe('loaded into the command\n');
  const stderrOf = async (...words: string[]) => (await finish([...BIN, ...words], { env })).stderr;
  for (const name of ['agent', 'report'])
    expect(await stderrOf(name, '--help')).toBe(`loaded into ${name}\n`);
  for (const name of ['bench', 'submit']) expect(await stderrOf(name, '--help')).toBe('');
  expect(await stderrOf('--', 'run', 'true')).not.toContain('loaded');
});

test("a hook's standard error goes on blocking while it runs", async () => {
  const hook = 'sleep 0.2; grep flags /proc/self/fdinfo/2';
  const { stdout } = await finish([
    ...BIN,
    'bench',
    '-r1',
    '--show-output',
    '--style=none',
    '-s',
    hook,
    'true',
  ]);
  expect(stdout).toBe((await finish(['sh', '-c', hook])).stdout);
});

test('a hook that cannot start is named, with the cause', async () => {
  const { code, stderr } = await finish([...BIN, 'bench', '-N', '--setup', 'no-such-program', 'true']);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/setup .* could not start .*command not found/)]);
});

test("a hook starts in its command's directory, and names one that is missing", async () => {
  const bench = (cwd: string) => {
    const suite = write('suite.json', JSON.stringify({ commands: ['true'], setup: 'pwd', cwd, runs: 1 }));
    return finish([...BIN, 'bench', '--show-output', '--style=none', '--suite', suite]);
  };
  expect((await bench('/dev')).stdout).toBe('/dev\n');
  expect((await bench('/no/such')).stderr).toMatch(/setup .* could not start .*\/no\/such/);
});

test.each([
  ['the variable A', `export A="$(printf 'caf\\351')"`],
  ['the variable NODE_A', `export NODE_A="$(printf 'caf\\351')"`],
  ['the variable caf\\xe9', `set -- env "$(printf 'caf\\351')=a" "$@"`],
  ['/e\\xe9', `mkdir -p "$(printf 'e\\351')"; cd e?; unset PWD`],
])('submit says that %s is not UTF-8', async (what, script) => {
  for (const bin of [BIN, CLI]) {
    const { code, stderr } = await finish(after(script, [...bin, 'submit', '--socket=/no/such', 'true']));
    expect([code, stderr]).toEqual([125, expect.stringContaining(`${what} is not UTF-8`)]);
  }
});

test("what the launcher reaped before the command began is not the command's", async () => {
  const launcher = write(
    'busy/isometer-launcher',
    `#!/bin/sh\nsh -c 'ulimit -t 1; while :; do :; done' 2>/dev/null & sleep 0.2; kill -9 $!; wait\nexec '${BUILD}/isometer-launcher' "$@"`,
  );
  chmodSync(launcher, 0o755);
  symlinkSync(join(BUILD, 'isometer.node'), join(root, 'busy/isometer.node'));
  const env = { ...process.env, ISOMETER_NATIVE_DIR: join(root, 'busy') };
  const source = `console.log(JSON.stringify(await isometer.run(['true'], { cgroup: false })))`;
  const { cpu } = JSON.parse((await finish(nodeProgram(source), { env })).stdout);
  expect(cpu.userSeconds + cpu.systemSeconds).toBeLessThan(0.03);
});

test('a directory for the agent that a variable names in Latin-1 is refused', async () => {
  const script = `export ISOMETER_WORK_DIR="$(printf 'caf\\351')"`;
  const { code, stderr } = await finish(after(script, [...BIN, 'volume', 'list']));
  expect([code, stderr]).toEqual([125, expect.stringMatching(/ISOMETER_WORK_DIR: .* is not UTF-8/)]);
});

test.each([
  ['run', '--json', 'caf\xe9', 'true'],
  ['run', '--record=caf\xe9', 'true'],
  ['record', '--host', '-o', 'caf\xe9'],
  ['bench', '-N', 'touch caf\xe9'],
  ['bench', '--prepare', 'touch caf\xe9', 'true'],
])('a Latin-1 byte is refused in %s %s %s', async (...words) => {
  const encoded = words.map((word) => `hex:${Buffer.from(word, 'latin1').toString('hex')}`);
  const { code, stderr } = await finish([workload('with-state'), '--', ...CLI, ...encoded]);
  expect([code, stderr]).toEqual([125, expect.stringMatching(/caf\\xe9" is not UTF-8/)]);
  expect(readdirSync(root).filter((name) => name.startsWith('caf'))).toEqual([]);
});

test('outputs are written in a directory whose name is Latin-1', async () => {
  const script = `mkdir "$(printf 'd\\351')"; cd d?; "$@" --json a.json --record a.arrows --html a.html true; ls`;
  const { stdout } = await finish(['sh', '-c', script, 'sh', ...BIN, 'run']);
  expect(stdout).toBe('a.arrows\na.html\na.json\n');
});

test('a name that does hold U+FFFD is written', async () => {
  expect((await finish([...BIN, 'run', '--json', '\ufffd.json', 'true'])).code).toBe(0);
  expect(existsSync(join(root, '\ufffd.json'))).toBe(true);
});

test('run takes 150,000 arguments, and a command that would parse them refuses', async () => {
  const withMany = (words: string[]) => [
    'sh',
    '-c',
    'exec "$@" $(yes x | head -n 149999) -q',
    'sh',
    ...BIN,
    ...words,
  ];
  const count = ['sh', '-c', 'shift 149999; echo "$@"', 'sh'];
  expect(await finish(withMany(['run', ...count]))).toMatchObject({ code: 0, stdout: '-q\n' });
  expect(await finish(withMany(['--', 'run', ...count]))).toMatchObject({ code: 0, stdout: '-q\n' });
  expect(await finish(withMany(['bench']))).toMatchObject({
    code: 125,
    stderr: 'isometer: 150001 arguments are too many. Give at most 100000.\n',
  });
});
