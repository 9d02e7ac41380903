// Brings a checkout up to date: dependencies, native code, JavaScript. Steps whose inputs are unchanged are skipped.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { join, resolve } from 'node:path';

process.chdir(resolve(import.meta.dirname, '..'));

function lastChange(path) {
  const stats = statSync(path);
  const children = stats.isDirectory() ? readdirSync(path).map((name) => lastChange(join(path, name))) : [];
  return Math.max(stats.mtimeMs, ...children);
}

function step({ title, inputs, outputs, command: [program, ...args] }) {
  const changed = Math.max(...inputs.map(lastChange));
  if (outputs.every((output) => existsSync(output) && statSync(output).mtimeMs >= changed)) return;
  console.error(`isometer: ${title}`);
  const { status, error, stdout, stderr } = spawnSync(program, args, {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  if (status !== 0) {
    console.error(error?.message ?? stdout + stderr);
    console.error(`isometer: ${title} failed. A build needs npm, python3, make and a C++20 compiler.`);
    process.exit(125);
  }
  const now = new Date();
  for (const output of outputs) utimesSync(output, now, now);
}

// Without --nodedir, node-gyp downloads headers even when they are installed.
const nodeDirectory = resolve(process.execPath, '../..');
const headers = existsSync(join(nodeDirectory, 'include/node/node_api.h'))
  ? ` --nodedir="${nodeDirectory}"`
  : '';

step({
  title: 'installing dependencies',
  inputs: ['package-lock.json'],
  outputs: ['node_modules/.package-lock.json'],
  command: ['npm', 'ci', '--ignore-scripts', '--include=dev'],
});
step({
  title: 'compiling native code',
  inputs: ['native', 'binding.gyp'],
  outputs: ['build/Release/isometer.node', 'build/Release/isometer-launcher'],
  command: ['npm', 'exec', '--call', `node-gyp configure build --jobs max${headers}`],
});
step({
  title: 'compiling TypeScript',
  inputs: ['lib', 'package.json', 'scripts/bundle.js', 'scripts/bundle-cli.js'],
  outputs: ['dist/cli.cjs'],
  command: ['npm', 'run', 'prepare'],
});
