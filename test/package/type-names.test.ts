// A name that means two things misleads a reader, and an editor offers the wrong import.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/programs.js';

const DECLARATION = /^export (?:default |declare |abstract |const )*(?:interface|type|class|enum) (\w+)/gm;

test('no two files of lib/ export a type of the same name', () => {
  const lib = join(projectRoot, 'lib');
  const filesByName = new Map<string, Set<string>>();
  for (const file of readdirSync(lib, { recursive: true, encoding: 'utf8' })) {
    if (!/\.c?ts$/.test(file)) continue;
    for (const [, name] of readFileSync(join(lib, file), 'utf8').matchAll(DECLARATION))
      filesByName.set(name, (filesByName.get(name) ?? new Set()).add(file));
  }
  expect(filesByName.get('Usage')).toContain('metrics/usage.ts');
  expect([...filesByName].filter(([, files]) => files.size > 1)).toEqual([]);
});
