// Node takes about half a millisecond to load each ES module, so lib/ ships as a few chunks.
import { rmSync } from 'node:fs';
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

await build({
  ...forNode,
  entryPoints: { index: 'lib/index.ts', pidusage: 'lib/pidusage/index.ts' },
  outdir: 'dist',
  splitting: true,
  format: 'esm',
});

await bundleCli(forNode);

// lib/export/page.ts puts a page's script and styles into its HTML.
await build({
  entryPoints: ['lib/export/browser/pages/*.ts'],
  outdir: 'dist/pages',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  logLevel: 'error',
});
