import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchDirectory } from '../support/containers.js';
import { projectRoot } from '../support/programs.js';
import { evaluateOn, nodeOn } from './pretend.js';

const { exports, version } = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));
const ENTRY_POINTS = Object.keys(exports).filter((path) => exports[path].types);

/** A use of each exported function or class. One that is missing here fails the test. */
const NEED_LINUX = {
  '.:run': "it(['true'])",
  '.:bench': "it(['true'])",
  '.:monitor': 'it({ host: true })',
  '.:counters': 'it()',
  '.:listGpus': 'it()',
  '.:Containerizer': 'new it({ workDir }).list()',
  '.:Broker': 'it.open({ workDir })',
  './prometheus:registerMetrics':
    "it(new (await import('prom-client')).Registry(), { targets: { host: true } })",
  './opentelemetry:registerMetrics':
    "it((await import('@opentelemetry/api')).metrics.getMeter('test'), { targets: { host: true } })",
};
const WORK_ON_MACOS = { '.:usage': 'it(process.pid)', './pidusage:default': 'it(process.pid)' };
const WORK_ANYWHERE = ['.:IsometerError', '.:Resources', './pidusage:clear', './pidusage:module.exports'];

describe.for([
  ['darwin', 'macOS'],
  ['win32', 'Windows'],
])('on %s', ([system, name]) => {
  const message = expect.stringMatching(
    new RegExp(`^this needs Linux, and is running on ${name}\\. [^\\n]+$`),
  );

  test('every entry point loads, and what needs Linux says so and leaves nothing', async () => {
    const calls = { ...NEED_LINUX, ...(system === 'darwin' ? {} : WORK_ON_MACOS) };
    const directory = scratchDirectory();
    const { names, outcomes } = await evaluateOn(
      system,
      `const all = {};
      for (const path of ${JSON.stringify(ENTRY_POINTS)}) {
        for (const [name, value] of Object.entries(await import('isometer' + path.slice(1))))
          if (typeof value === 'function') all[path + ':' + name] = value;
      }
      const workDir = ${JSON.stringify(join(directory, 'work'))};
      const outcomes = {};
      for (const [name, use] of [${Object.entries(calls).map(([name, call]) => `['${name}', async (it) => ${call}]`)}])
        outcomes[name] = await outcome(() => use(all[name]));
      return { names: Object.keys(all), outcomes };`,
    );
    expect(names.sort()).toEqual(
      [...Object.keys({ ...NEED_LINUX, ...WORK_ON_MACOS }), ...WORK_ANYWHERE].sort(),
    );
    expect(outcomes).toEqual(
      Object.fromEntries(Object.keys(calls).map((name) => [name, { code: 'NEEDS_LINUX', message }])),
    );
    expect(readdirSync(directory)).toEqual([]);
  });

  test('the install script compiles nothing, even when asked to', async () => {
    const PATH = scratchDirectory();
    writeFileSync(join(PATH, 'node-gyp'), '#!/bin/sh\necho compiling\n', { mode: 0o755 });
    const install = (on) =>
      nodeOn(on, ['scripts/install.js'], { PATH, npm_config_build_from_source: 'true' });
    const [here, onLinux] = await Promise.all([install(system), install('linux')]);
    expect(here).toMatchObject({ code: 0, stdout: '', stderr: '' });
    expect(onLinux).toMatchObject({ code: 0, stdout: 'compiling\n' });
  });
});

test('the CLI gives its help and version, and every command needs Linux', async () => {
  const cli = (...args) => nodeOn('win32', ['dist/cli.cjs', ...args]);
  const [help, runHelp, versionOnly] = await Promise.all([
    cli('--help'),
    cli('run', '--help'),
    cli('--version'),
  ]);
  expect(versionOnly).toMatchObject({ code: 0, stdout: `${version}\n` });
  expect(runHelp).toMatchObject({ code: 0, stdout: expect.stringContaining('--memory') });
  const commands = help.stdout.split('Commands:')[1].match(/(?<=^ {2})(?!help)\w+/gm);
  expect(commands).toContain('run');
  const lines = [...commands.map((command) => [command]), ['run', '--', 'ls', '--help']];
  for (const result of await Promise.all(lines.map((line) => cli(...line))))
    expect(result).toMatchObject({
      code: 125,
      stdout: '',
      stderr: expect.stringMatching(/^isometer: this needs Linux.*\n$/),
    });
});
