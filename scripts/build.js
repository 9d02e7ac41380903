// Brings a checkout up to date: dependencies, native code, JavaScript. Steps whose inputs are unchanged are skipped.
// With --prepare, which npm runs before it packs or installs from git, it also stages this machine's prebuild.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { BUILD_NEEDS, libc, nodeGypEnvironment } from './toolchain.js';

process.chdir(resolve(import.meta.dirname, '..'));
const isPreparing = process.argv.includes('--prepare');
const isLinux = process.platform === 'linux';

function lastChange(path) {
  const stats = statSync(path);
  const children = stats.isDirectory() ? readdirSync(path).map((name) => lastChange(join(path, name))) : [];
  return Math.max(stats.mtimeMs, ...children);
}

function run(title, command) {
  const { status, error, stdout, stderr } = spawnSync(command, {
    shell: true,
    // The flags of an outer `npm install -g` or `npm pack --dry-run` are not meant for the npm that runs here.
    env: { ...nodeGypEnvironment(), npm_config_global: 'false', npm_config_dry_run: 'false' },
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  if (status === 0) return;
  console.error(error?.message ?? stdout + stderr);
  console.error(`isometer: ${title} failed. A build needs npm, ${BUILD_NEEDS}.`);
  process.exit(125);
}

function step({ title, inputs, outputs, command }) {
  const changed = Math.max(...inputs.map(lastChange));
  if (outputs.every((output) => existsSync(output) && statSync(output).mtimeMs >= changed)) return;
  console.error(`isometer: ${title}`);
  run(title, command);
  const now = new Date();
  for (const output of outputs) utimesSync(output, now, now);
}

const INSTALL = {
  title: 'installing dependencies',
  command: 'npm ci --ignore-scripts --include=dev',
};
// `npm install` prepares too. It has just installed the dependencies, though perhaps not those of the build.
const isInstalling = isPreparing && ['install', 'ci'].includes(process.env.npm_command);
if (!isInstalling)
  step({ ...INSTALL, inputs: ['package-lock.json'], outputs: ['node_modules/.package-lock.json'] });
if (!existsSync('node_modules/esbuild')) run(INSTALL.title, INSTALL.command);
if (isLinux) {
  step({
    title: 'compiling native code',
    inputs: ['native', 'binding.gyp'],
    outputs: [
      'build/Release/isometer.node',
      'build/Release/isometer-trace.so',
      'build/Release/isometer-launcher',
    ],
    command: 'npm exec --call "node-gyp configure build"',
  });
}
step({
  title: 'compiling TypeScript',
  inputs: ['lib', 'package.json', 'scripts/bundle.js', 'scripts/bundle-cli.js', 'scripts/entry.sh'],
  outputs: ['dist/cli.cjs', 'dist/types/index.d.ts'],
  command: 'npm exec --call "node scripts/bundle.js && tsc"',
});
if (isPreparing) {
  rmSync('prebuilds', { recursive: true, force: true });
  if (isLinux)
    run('staging the prebuild', `sh scripts/stage-prebuild.sh prebuilds/linux-${process.arch} ${libc()}`);
}
