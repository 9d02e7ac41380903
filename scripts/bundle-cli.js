// The CLI is a few scripts with their bytecode cached, of which lib/cli/boot.cts loads one: for `run`, for the
// agent, for help, or for any other command.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

const USAGE = 'dist/usage-bundle.js';
const RUN = 'dist/run-bundle.js';
const CACHED = {
  'dist/cli-bundle.js': 'lib/cli/main.ts',
  [RUN]: 'lib/cli/run/main.ts',
  [USAGE]: 'lib/cli/main.ts',
};
/** Every command needs these. Other libraries are required when the command that imports them is chosen. */
const INLINED = ['commander', 'node-gyp-build'];
/** Imported on every start, but seldom used. */
const DEFERRED = /^node:(child_process|fs\/promises|timers\/promises)$/;

const deferBuiltins = {
  name: 'defer-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: DEFERRED }, ({ path, namespace }) =>
      namespace === 'deferred' ? { path, external: true } : { path, namespace: 'deferred' },
    );
    onLoad({ filter: /./, namespace: 'deferred' }, ({ path }) => ({
      contents: `module.exports = Object.create(new Proxy({}, { get: (_, name) => name === '__esModule' ? undefined : require('${path}')[name] }));`,
    }));
  },
};

/** Loading string-width takes longer than all the rest of a short run, and ASCII text never needs it. */
const deferStringWidth = {
  name: 'defer-string-width',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^string-width$/ }, ({ path, namespace }) =>
      namespace === 'width' ? { path, external: true } : { path, namespace: 'width' },
    );
    onLoad({ filter: /./, namespace: 'width' }, ({ path }) => ({
      contents: `let widthOf; export default (text) => (widthOf ??= require('${path}').default)(text);`,
    }));
  },
};

/** By bundle: the imports that it never reaches. */
const LEFT_OUT = {
  // A command's definition imports its action only when it is chosen, which help never does.
  [USAGE]: /\/action\.js$/,
  // lib/cli/boot.cts loads the whole CLI for a run that records or profiles.
  [RUN]: /^\.\/recording\.js$/,
};

const leaveOut = (filter) => ({
  name: 'leave-out',
  setup({ onResolve }) {
    if (filter) onResolve({ filter }, ({ path }) => ({ path, external: true }));
  },
});

async function bundleScript(options, entry, outfile, inlined) {
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const licences = inlined.map(
    (name) => `/* ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}*/\n`,
  );
  await build({
    ...options,
    entryPoints: [entry],
    outfile,
    format: 'cjs',
    packages: 'bundle',
    external: Object.keys(dependencies).filter((name) => !inlined.includes(name)),
    plugins: [deferBuiltins, deferStringWidth, leaveOut(LEFT_OUT[outfile])],
    supported: { 'dynamic-import': false },
    minifyWhitespace: true,
    lineLimit: 200,
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: `${licences.join('')}(function (require, bundleUrl) {` },
    footer: { js: '})' },
  });
  // The script is read as Latin-1. esbuild escapes other characters everywhere but in regular expressions.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  writeFileSync(outfile, readFileSync(outfile, 'utf8').replace(/[\x80-\uffff]/g, escaped));
}

/** The package's `bin` is both a shell script and JavaScript. A shell skips the `/*`, and Node what it opens. */
async function bundleBin(options) {
  const [shebang, ...script] = readFileSync('scripts/entry.sh', 'utf8').split('\n');
  const banner = { js: `${shebang}\n':' || /*\n${script.join('\n')}*/ 0;` };
  await build({
    ...options,
    entryPoints: ['lib/cli/boot.cts'],
    outfile: 'dist/cli.cjs',
    format: 'cjs',
    banner,
  });
  chmodSync('dist/cli.cjs', 0o755);
}

export async function bundleCli(options) {
  await bundleBin(options);
  for (const [bundle, entry] of Object.entries(CACHED)) await bundleScript(options, entry, bundle, INLINED);
  // Requiring zod, or even zod/mini, takes 11 MB for as long as the agent runs. The part that it uses takes little.
  await bundleScript(options, 'lib/cli/agent/main.ts', 'dist/agent-bundle.js', [...INLINED, 'zod']);

  for (const filename of Object.keys(CACHED)) {
    // V8 compiles a function when it is first called, unless told otherwise.
    setFlagsFromString('--no-lazy');
    const script = new Script(readFileSync(filename, 'utf8'), { filename });
    setFlagsFromString('--lazy');
    writeFileSync(`${filename}.cache`, script.createCachedData());
  }
}
