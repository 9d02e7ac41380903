// Node takes about half a millisecond to load each ES module, so lib/ ships as a few chunks.
import { rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: { index: 'lib/index.ts', cli: 'lib/cli/main.ts', pidusage: 'lib/pidusage/index.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  packages: 'external',
  logLevel: 'warning',
});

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
