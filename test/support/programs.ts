import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const projectRoot = resolve(import.meta.dirname, '../..');

/** The path of test/workloads/NAME.c, compiled on first use. Each set of further flags gives another file. */
export function workload(name: string, ...flags: string[]): string {
  const source = join(projectRoot, 'test/workloads', `${name}.c`);
  const directory = join(projectRoot, 'build-test');
  const program = join(directory, [name, ...flags].join('').replaceAll(/[^\w-]/g, '_'));
  if (!existsSync(program) || statSync(program).mtimeMs < statSync(source).mtimeMs) {
    mkdirSync(directory, { recursive: true });
    const partial = `${program}.${process.pid}`;
    execFileSync('cc', ['-O1', '-Wall', '-Wextra', '-Werror', '-pthread', ...flags, source, '-o', partial]);
    renameSync(partial, program);
  }
  return program;
}
