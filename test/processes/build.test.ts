// A real `make -j2`, with GNU time around each compile as the independent source.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { ProcessRow } from '../../lib/index.js';
import { scratchDirectory } from '../support/containers.js';
import { AS_NOBODY } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, startProcess } from '../support/node-process.js';

/** Each source file includes one of these, so that no two compiles cost the same. */
const HEADERS = ['vector', 'string', 'map', 'memory', 'functional', 'iostream'];
const MAKEFILE = `all: ${HEADERS.map((name) => `${name}.o`).join(' ')}
%.o: %.cc
\t/usr/bin/time -o $*.time -f '%U %S %M' g++ -c $<
`;

/** What a hypervisor has stolen from this machine, rounded down to 10 ms. */
const stolenSeconds = () => Number(readFileSync('/proc/stat', 'latin1').split(/\s+/)[8]) / 100;

async function build(context, caller: string[]) {
  need(context, 'program:make', 'program:g++', 'program:/usr/bin/time');
  const directory = scratchDirectory();
  chmodSync(directory, 0o777);
  writeFileSync(join(directory, 'Makefile'), MAKEFILE);
  for (const name of HEADERS) writeFileSync(join(directory, `${name}.cc`), `#include <${name}>\n`);
  const env = { ...process.env, ISOMETER_CGROUP_ROOT: '', CCACHE_DISABLE: '1', TMPDIR: directory };
  const words = [
    ...caller,
    ...CLI,
    'run',
    '--processes',
    '--json',
    '-',
    'make',
    '-s',
    '-j2',
    '-C',
    directory,
  ];
  const result = JSON.parse((await startProcess(words, { env }).ended).stdout);
  expect(result.exitCode).toBe(0);

  const rows: ProcessRow[] = result.processTable;
  const beneath = ({ id }: ProcessRow): ProcessRow[] =>
    rows.filter(({ parentId }) => parentId === id).flatMap((child) => [child, ...beneath(child)]);
  const compiles = HEADERS.map((name) => {
    const [user, system, kibibytes] = readFileSync(join(directory, `${name}.time`), 'utf8')
      .split(' ')
      .map(Number);
    const steps = beneath(
      rows.find(({ name: program, argv }) => program === 'time' && argv?.includes(`${name}.cc`)),
    );
    const cpuSeconds = steps.reduce((sum, step) => sum + step.cpuSeconds, 0);
    return {
      cpuGapSeconds: cpuSeconds - user - system,
      peakShare: Math.max(...steps.map((step) => step.peakRssBytes ?? 0)) / (1024 * kibibytes),
    };
  });
  return { method: result.method.processTable, rows, compiles };
}

test("with BPF, each compile's CPU time and peak memory are GNU time's", async (context) => {
  need(context, 'bpf-tracing');
  const { method, rows, compiles } = await build(context, []);
  expect(method).toBe('bpf');
  expect(rows.filter(({ argv }) => !argv)).toEqual([]);
  for (const { cpuGapSeconds, peakShare } of compiles) {
    // GNU time rounds user and system time down, each to 10 ms.
    expect(cpuGapSeconds).toBeGreaterThan(-0.002);
    expect(cpuGapSeconds).toBeLessThan(0.022);
    expect(peakShare).toBeCloseTo(1, 2);
  }
});

test("a plain user gets 95% of the arguments, and figures that are close to GNU time's", async (context) => {
  need(context, 'other-users', 'perf', 'perf-for-users');
  const stolenBefore = stolenSeconds();
  const { method, rows, compiles } = await build(context, AS_NOBODY);
  // perf's clock runs on while a CPU is stolen, and the kernel does not say from which process.
  const slackSeconds = 0.03 + stolenSeconds() - stolenBefore;
  expect(method).toBe('perf');
  // make, and for each file time, g++, cc1plus and as.
  expect(rows.length).toBeGreaterThanOrEqual(1 + 4 * HEADERS.length);
  expect(rows.filter(({ argv }) => argv).length / rows.length).toBeGreaterThanOrEqual(0.95);
  for (const { cpuGapSeconds, peakShare } of compiles) {
    expect(Math.abs(cpuGapSeconds)).toBeLessThan(slackSeconds);
    expect(peakShare).toBeLessThan(1.02);
    expect(peakShare).toBeGreaterThan(0.5);
  }
});
