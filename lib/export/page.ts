import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../common/package-root.js';

export interface Page<Data> {
  /** The folder in lib/pages/ whose main.ts draws it. */
  readonly name: string;
  readonly title: string;
  /** That file gets it from `pageData()`, by way of JSON. */
  readonly data: Data;
  /** It may fetch from the server that it came from. */
  readonly isServed?: boolean;
}

const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

function readBundled(file: string): string {
  const root = packageRoot();
  return readFileSync(join(root, 'dist/pages', file), 'utf8');
}

const escapeHtml = (text: string) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** One HTML file that loads nothing else. */
export function renderPage<Data>({ name, title, data, isServed }: Page<Data>): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}${isServed ? "; connect-src 'self'" : ''}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${escapeHtml(title)}</title>
<style>${readBundled(`${name}.css`)}</style>
</head>
<body>
<noscript>This page draws its charts with JavaScript.</noscript>
<script type="application/json" id="data">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>
<script type="module">${readBundled(`${name}.js`)}</script>
</body>
</html>
`;
}
