// The arguments with which Node runs each victim of the crash test.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

const libraryVictim = (checkout) => `
  import * as library from ${JSON.stringify(`${checkout}/dist/index.js`)};
  import { serve } from ${JSON.stringify(`${import.meta.dirname}/serve.js`)};
  serve(library, JSON.parse(process.argv.at(-1)));`;

export const programsOf = (checkout) => ({
  library: ['--input-type=module', '-e', libraryVictim(checkout)],
  agent: [`${checkout}/dist/cli.cjs`, 'agent'],
});

/**
 * The same code, compiled ahead into `directory`, because loading it would be most of a victim's life. The CLI's own
 * boot script runs a bundle from its bytecode, so the library's victim takes the place of the CLI's bundle.
 */
export async function precompiledProgramsOf(checkout, directory) {
  const { build } = await import('esbuild');
  mkdirSync(`${directory}/dist`);
  for (const name of ['build', 'node_modules']) symlinkSync(`${checkout}/${name}`, `${directory}/${name}`);
  for (const name of ['package.json', 'dist/cli.cjs', 'dist/agent-bundle.js'])
    copyFileSync(`${checkout}/${name}`, `${directory}/${name}`);
  await build({
    stdin: { contents: libraryVictim(checkout), resolveDir: checkout },
    outfile: `${directory}/dist/cli-bundle.js`,
    bundle: true,
    platform: 'node',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: '(function (require, bundleUrl) {' },
    footer: { js: '})' },
  });
  for (const filename of ['cli', 'agent'].map((name) => `${directory}/dist/${name}-bundle.js`)) {
    setFlagsFromString('--no-lazy');
    const script = new Script(readFileSync(filename, 'latin1'), { filename });
    setFlagsFromString('--lazy');
    writeFileSync(`${filename}.cache`, script.createCachedData());
  }
  return { library: [`${directory}/dist/cli.cjs`], agent: [`${directory}/dist/cli.cjs`, 'agent'] };
}
