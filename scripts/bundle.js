// Node takes about half a millisecond to load each ES module, so lib/ ships as a few chunks.
import { readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';
import { bundleCli } from './bundle-cli.js';

rmSync('dist', { recursive: true, force: true });
const forNode = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  packages: 'external',
  logLevel: 'warning',
};

const entryPoints = Object.values(JSON.parse(readFileSync('package.json', 'utf8')).exports)
  .filter((entry) => entry.types)
  .map((entry) => ({
    in: entry.types.replace(/^\.\/dist\/types\/(.*)\.d\.ts$/, 'lib/$1.ts'),
    out: entry.default.replace(/^\.\/dist\/(.*)\.js$/, '$1'),
  }));

await build({
  ...forNode,
  entryPoints,
  outdir: 'dist',
  splitting: true,
  format: 'esm',
});

await bundleCli(forNode);

// lib/export/page.ts puts a page's script and styles into its HTML.
await build({
  entryPoints: ['benchmark', 'live', 'profile', 'recording'].map((name) => ({
    in: `lib/pages/${name}/main.ts`,
    out: name,
  })),
  outdir: 'dist/pages',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  logLevel: 'error',
});
