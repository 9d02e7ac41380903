import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CAPABILITIES } from './capabilities.js';
import { capability, DECLARATIONS, declared, has, need } from './needs.js';
import { projectRoot } from './programs.js';

const read = (file: string) => readFileSync(join(projectRoot, 'test', file), 'utf8');
const sources = () =>
  readdirSync(join(projectRoot, 'test'), { recursive: true, encoding: 'utf8' }).filter(
    (file) => file.endsWith('.ts') && !file.startsWith('support/needs.'),
  );

const BYPASSES = [
  /\.(skip|skipIf|runIf|todo|only|fails)\b/,
  /[{,]\s*(skip|todo|only|fails)\s*[:,}]/,
  /\bif \(.*\b(has\(|isRoot|isEmulated).*\)\s*(return;|(test|describe)\b)/,
];
const bypasses = (text: string) => BYPASSES.flatMap((pattern) => pattern.exec(text)?.[0] ?? []);

test('this machine has all that is declared for it', () => {
  expect(declared().filter((name) => !capability(name)[1]())).toEqual([]);
});

test('a lack skips with its reason, and fails where the capability is declared', () => {
  onTestFinished(() => {
    vi.unstubAllEnvs();
    DECLARATIONS.pop();
  });
  const skip = vi.fn();
  need({ skip }, 'program:sh', 'no:program:absent', 'program:absent');
  expect(skip.mock.calls).toEqual([['needs the program absent']]);

  DECLARATIONS.push({ names: ['program:absent'], machines: ['made-up'] });
  vi.stubEnv('ISOMETER_TEST_MACHINE', 'made-up');
  expect(() => need({ skip }, 'program:absent')).toThrow('declares program:absent');
  expect(() => has('program:absent')).toThrow('declares program:absent');
  expect(() => has('misspelt')).toThrow('no capability called misspelt');
  vi.stubEnv('ISOMETER_TEST_MACHINE', 'misspelt');
  expect(declared).toThrow('no machine called misspelt');
});

test('no test skips but through need', () => {
  for (const planted of [
    "if (!usage.io) context.skip('no I/O')",
    'test.runIf(ok)',
    "test('a', ({ skip }) => {})",
    "test('a', { skip: true }, run)",
    "if (!has('root')) return;",
  ])
    expect(bypasses(planted), planted).toHaveLength(1);
  expect(sources().flatMap((file) => bypasses(read(file)).map((found) => `${file}: ${found}`))).toEqual([]);
});

test('every capability that a test names has a row in scripts/ci/machines.txt', () => {
  const named = sources()
    .flatMap((file) => read(file).match(/\b(need\(context,|has\()[^)]*/g) ?? [])
    .flatMap((call) => [...call.matchAll(/'(\w+:[^']+)'/g)].map(([, name]) => name))
    .filter((name) => /^(no|program|cgroup|v1|v2):/.test(name));
  const listed = DECLARATIONS.flatMap(({ names }) => names);
  const isListed = (name) => listed.includes(name) || (name in CAPABILITIES && listed.includes(`no:${name}`));
  expect([...Object.keys(CAPABILITIES), ...named].filter((name) => !isListed(name))).toEqual([]);
  for (const name of listed) capability(name);
});

test('no probe asks the library', () => {
  for (const name of ['needs', 'capabilities', 'own-cgroups', 'machine', 'programs'])
    expect(read(`support/${name}.ts`)).not.toMatch(/(?<!\/usr)\/lib\/|dist\/|node-process|containers\.js/);
});
