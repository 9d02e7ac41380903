// Importing the library costs its host program memory and time, so what each entry point loads is listed here.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/programs.js';

const { exports } = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));

const NEVER = /^(cli|agent|doctor|recording|export\/(?!families|prometheus|opentelemetry))/;
/** Loaded when they are first called. */
const DEFERRED =
  /^(bench\/(?!bench\.ts)|broker\/(?!broker\.ts)|sampling\/ps\/|processes\/|containers\/run-processes|sampling\/processes)/;

/** The packages, and the files of lib/, that a built file imports statically. esbuild heads each file with its path. */
function loadedBy(entry: string) {
  const files = new Set([join(projectRoot, entry)]);
  const packages = new Set<string>();
  const sources: string[] = [];
  for (const file of files) {
    const text = readFileSync(file, 'utf8');
    for (const [, source] of text.matchAll(/^\/\/ lib\/(.+)$/gm)) sources.push(source);
    for (const [, name] of text.matchAll(/^(?:import|(?:import|export|\}).* from) "(.+)";$/gm)) {
      if (name.startsWith('.')) files.add(join(file, '..', name));
      else if (!name.startsWith('node:')) packages.add(name);
    }
  }
  return { packages: [...packages], sources };
}

test.for(Object.keys(exports).filter((path) => exports[path].types))(
  'the entry point %s loads one package, and nothing that only the CLI or the agent needs',
  (path) => {
    const { packages, sources } = loadedBy(exports[path].default);
    expect(packages).toEqual(['node-gyp-build']);
    expect(sources).toContain('common/errors.ts');
    expect(sources.filter((source) => NEVER.test(source) || DEFERRED.test(source))).toEqual([]);
  },
);
