import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { figuresFrom, program } from './programs.js';

export const output = async (...command) =>
  (await promisify(execFile)(command[0], command.slice(1), { maxBuffer: 2 ** 30 })).stdout;
export const cpuSoFar = async ({ pid }) => (await figuresFrom([program('cpu-clock'), pid]))[0];
export const peakMiBOf = ({ pid }) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1]) / 1024;

export async function inScratch(use) {
  const directory = mkdtempSync(join(tmpdir(), 'isometer-bench-'));
  try {
    return await use(directory);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Lends `use` a running command, and then stops it as a user would. */
export async function whileRunning([path, ...args], options, use) {
  const child = spawn(path, args, { stdio: ['ignore', 'ignore', 'inherit'], ...options });
  const exited = once(child, 'exit');
  try {
    return await use(child);
  } finally {
    child.kill();
    await exited;
  }
}
