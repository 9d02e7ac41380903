import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/programs.js';
import { captures, filesIn, proseOf, read } from './pages.js';

const manual = filesIn('docs', '.md');

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  captures(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page: string) =>
  captures(proseOf(page), /\]\((?!https?:)([^)]*)\)/g).map((link) => {
    const [path, anchor] = link.split('#');
    return { link, anchor, file: path ? join(dirname(page), path) : page };
  });

const exists = (path: string) => existsSync(join(projectRoot, path));

test('every link leads to a file, and to a heading in it', () => {
  const broken = ['README.md', 'CONTRIBUTING.md', ...manual].flatMap((page) =>
    linksOf(page)
      .filter(({ file, anchor }) => !exists(file) || (anchor && !anchorsOf(file).includes(anchor)))
      .map(({ link }) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the index has every page', () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md').map(({ file }) => file)];
  expect(manual.filter((page) => !listed.includes(page))).toEqual([]);
});

test('every file and npm script that a page names is there', () => {
  const { scripts } = JSON.parse(read('package.json'));
  const missing = ['README.md', ...manual].flatMap((page) =>
    [
      ...captures(read(page), /`((?:lib|native|scripts|test|bench|deploy)\/[\w./-]*)`/g).filter(
        (path) => !exists(path),
      ),
      ...captures(read(page), /npm run ([\w:]+)/g).filter((name) => !(name in scripts)),
    ].map((name) => `${page}: ${name}`),
  );
  expect(missing).toEqual([]);
});
