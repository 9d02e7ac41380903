import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

export const projectRoot = resolve(import.meta.dirname, '../..');

/** The package's `bin`, which is run as a program, as users run it. */
export const BIN = join(projectRoot, 'dist/cli.cjs');

const compiled = new Set();

/** The path of bench/programs/NAME.c, compiled on first use. */
export function program(name) {
  const directory = join(projectRoot, 'build-bench');
  const path = join(directory, name);
  if (!compiled.has(name)) {
    mkdirSync(directory, { recursive: true });
    const source = join(projectRoot, 'bench/programs', `${name}.c`);
    execFileSync('cc', ['-O2', '-Wall', '-Wextra', '-Werror', '-pthread', source, '-o', path]);
    compiled.add(name);
  }
  return path;
}

/** The numbers that a program prints. */
export async function figuresFrom([path, ...args]) {
  const { stdout } = await promisify(execFile)(path, args.map(String));
  return stdout.trim().split(/\s+/).map(Number);
}

/** Wall times in milliseconds, taken by a small C program so that they leave out the cost of Node's fork. */
export function timeCommand(command, { count = 1, pauseMs = 0 } = {}) {
  return figuresFrom([program('time-command'), count, pauseMs, ...command]);
}
