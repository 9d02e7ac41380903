import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/programs.js';
import { captures, filesIn, read } from './pages.js';

const sorted = (names: string[]) => [...new Set(names)].sort();

const sectionOf = (page: string, heading: string) =>
  read(page)
    .split(/^## /m)
    .find((section) => section.startsWith(`${heading}\n`)) ?? '';

/** The names in code in the first and third columns of a section's tables. The second is prose. */
const listedIn = (section: string) =>
  section
    .split('\n')
    .filter((line) => line.startsWith('|'))
    .map((row) => row.split('|'))
    .flatMap(([, first, , third]) => captures(`${first} ${third}`, /`(\w+)[^`]*`/g));

function exportsOf(declarations: string): string[] {
  const inBraces = captures(declarations, /^export (?:type )?\{([^}]*)\}/gm).flatMap((list) =>
    list.split(','),
  );
  const declared = captures(
    declarations,
    /^export (?:declare )?(?:class|const|function|interface|type) (\w+)/gm,
  );
  // A name in quotes is only for require().
  return [...inBraces, ...declared].flatMap((name) => captures(name.trim(), /(\w+)$/g));
}

const entryPoints = Object.entries<{ types?: string }>(JSON.parse(read('package.json')).exports).flatMap(
  ([path, { types }]) => (types ? [[`isometer${path.slice(1)}`, types] as const] : []),
);

test.for(entryPoints)('docs/api.md lists exactly the exports of %s', ([name, types]) => {
  const listed = listedIn(sectionOf('docs/api.md', `\`${name}\``));
  expect(listed).not.toEqual([]);
  expect(sorted(listed)).toEqual(sorted(exportsOf(read(types))));
});

test('docs/api.md lists exactly the error codes', () => {
  const [union = ''] = captures(read('lib/common/errors.ts'), /type ErrorCode =([^;]*)/g);
  expect(sorted(listedIn(sectionOf('docs/api.md', 'Errors')))).toEqual(sorted(captures(union, /'(\w+)'/g)));
});

function commandsBeneath(...words: string[]): string[] {
  const help = execFileSync(process.execPath, [`${projectRoot}/dist/cli.cjs`, ...words, '--help'], {
    encoding: 'utf8',
  });
  if (!/^Usage: .*\[command\]$/m.test(help)) return [words.join(' ')];
  const [list = ''] = captures(help, /^Commands:\n((?:.+\n)+)/gm);
  return captures(list, /^ {2}(?!help )(\w+)/gm).flatMap((name) => commandsBeneath(...words, name));
}

test('docs/cli.md lists exactly the commands', () => {
  const listed = captures(sectionOf('docs/cli.md', 'Commands'), /^\| `isometer ([a-z]+(?: [a-z]+)*)/gm);
  expect(sorted(listed)).toEqual(sorted(commandsBeneath()));
});

test('docs/cli.md lists every variable of ours that the code reads by name', () => {
  const used = filesIn('lib', '.ts').flatMap((file) => captures(read(file), /env\.(ISOMETER_\w+)/g));
  expect(used).not.toEqual([]);
  expect(listedIn(sectionOf('docs/cli.md', 'Environment'))).toEqual(expect.arrayContaining(used));
});
