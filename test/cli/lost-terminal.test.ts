import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchTree } from '../properties/support.js';
import { CLI, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

const { root } = scratchTree();
const BIN = CLI.slice(1);
const SIGHUP = 1;
const readJson = (name: string) => JSON.parse(readFileSync(join(root, name), 'utf8'));

/** The exit status of a command whose terminal hangs up once it has printed `cue`. 200 + n is death by signal n. */
async function statusAfterHangup(command: string[], cue: RegExp): Promise<number> {
  const env = { ...process.env, TERM: 'xterm' };
  const { child, printed, ended } = startProcess([workload('lose-terminal'), ...command], { cwd: root, env });
  await printed(cue);
  child.stdin.end();
  return (await ended).code;
}

const ignoringHangups = (command: string[]) => ['sh', '-c', 'trap "" HUP; exec "$@"', 'sh', ...command];

describe.each([
  ['the bin', BIN],
  ['node dist/cli.cjs', CLI],
])('when the terminal of %s hangs up', (_, cli) => {
  test("run writes its result, and exits with the command's status", async () => {
    const script = 'trap "" HUP; echo ready; read line; exit 7';
    expect(await statusAfterHangup([...cli, 'run', '--json=run.json', 'sh', '-c', script], /ready/)).toBe(7);
    expect(readJson('run.json').exitCode).toBe(7);
  });

  test('bench exports the runs so far', async () => {
    const line = '[ $HYPERFINE_ITERATION = 0 ] || { echo ready; sleep 60; }';
    const bench = [...cli, 'bench', '--show-output', '--export-json=bench.json', line];
    expect(await statusAfterHangup(bench, /ready/)).toBe(128 + SIGHUP);
    expect(readJson('bench.json')).toMatchObject({ stoppedBy: 'interrupt', results: [{ runs: [{}] }] });
  });

  test('top quits, or dies of the signal if that comes first', async () => {
    expect([0, 200 + SIGHUP]).toContain(await statusAfterHangup([...cli, 'top', '--processes'], /PID/i));
  });
});

test('with SIGHUP ignored, bench goes on to its end without a terminal', async () => {
  const line = 'echo ready; while [ -t 1 ]; do sleep 0.01; done';
  const bench = [...BIN, 'bench', '--runs=3', '--show-output', '--export-json=all.json', line];
  expect(await statusAfterHangup(ignoringHangups(bench), /ready/)).toBe(0);
  expect(readJson('all.json').results[0].runs).toHaveLength(3);
});

test('with SIGHUP ignored, top quits when its terminal goes', async () => {
  expect(await statusAfterHangup(ignoringHangups([...BIN, 'top', '--processes']), /PID/i)).toBe(0);
});

test("what a command sets on its terminal outlasts isometer's exit", async () => {
  const script = '"$@" run -q -- stty -echo; stty -a';
  const { stdout } = await startProcess([workload('in-terminal'), 'sh', '-c', script, 'sh', ...BIN]).ended;
  expect(stdout).toMatch(/\s-echo\s/);
});
