import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { isometer } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { scratchFile } from '../support/recordings.js';

/** Built as distributions build, with no frame pointers. */
export const profiled = (...flags: string[]) => workload('profiled', '-O2', '-fomit-frame-pointer', ...flags);

/** The stacks of a recording, as `report --folded` gives them. Times are in milliseconds. */
export async function foldedOf(file: string) {
  const { stdout, code } = await isometer(['report', file, '--folded', '-']).ended;
  expect(code).toBe(0);
  const stacks = [...stdout.matchAll(/^(.*) (\d+)$/gm)].map(([, stack, weight]) => ({
    stack,
    weight: +weight,
  }));
  const weightOf = (pattern = /./) =>
    stacks.reduce((sum, { stack, weight }) => sum + (pattern.test(stack) ? weight : 0), 0);
  return {
    stacks,
    weightOf,
    msOf: (pattern?: RegExp) => weightOf(pattern) / 1000,
    wholeShare: 1 - weightOf(/;\[(broken|cut) stack\]/) / weightOf(),
  };
}

export async function profileRun(command: string[], flags: string[] = []) {
  const [file, json] = [scratchFile('run.arrows'), scratchFile('run.json')];
  const ended = await isometer([
    'run',
    '--profile',
    '--record',
    file,
    '--json',
    json,
    ...flags,
    '--',
    ...command,
  ]).ended;
  expect(ended.code, ended.stderr).toBe(0);
  const result = JSON.parse(readFileSync(json, 'utf8'));
  return { ...ended, ...(await foldedOf(file)), file, result };
}
