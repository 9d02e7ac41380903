import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { eventually } from './machine.js';
import { projectRoot } from './programs.js';

export const CLI = [process.execPath, join(projectRoot, 'dist/cli.cjs')];
export const LIBRARY = join(projectRoot, 'dist/index.js');

/** Starts a command, collects its output, and ends it with the test. */
export function startProcess([program, ...args]: string[], options = {}) {
  const child = spawn(program, args, options);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name]?.setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    child,
    ended,
    output,
    printed: (pattern: RegExp) =>
      eventually(() => {
        const match = pattern.exec(output.stdout);
        if (!match && child.exitCode !== null)
          throw new Error(`it ended without ${pattern}: ${output.stderr}`);
        return match;
      }),
  };
}

export const isometer = (args: string[], options = {}) => startProcess([...CLI, ...args], options);

/** The command line of a Node program that has the built library as `isometer`. */
export function nodeProgram(source: string): string[] {
  const prelude = `import * as isometer from ${JSON.stringify(LIBRARY)};`;
  return [process.execPath, '--input-type=module', '-e', `${prelude}\n${source}`];
}
