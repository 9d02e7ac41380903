// Writes, for each setup of guest-tests.txt, the arguments with which vitest runs its tests: one to a line.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';

const rows = readFileSync('scripts/ci/guest-tests.txt', 'utf8')
  .split('\n')
  .filter((line) => line.startsWith('test/'))
  .map((line) => {
    const [where, pattern = ''] = line.split(' : ');
    const [file, ...setups] = where.trim().split(/\s+/);
    return { file, setups, pattern };
  });
const filesOf = (some) => [...new Set(some.map(({ file }) => `${file}.test.ts`))];

// Listing also fills the module cache, which a guest would be slow to do.
const list = ['list', '--no-isolate', '--experimental.fsModuleCache', ...filesOf(rows), '--json'];
const tests = JSON.parse(execFileSync(process.execPath, ['node_modules/vitest/vitest.mjs', ...list]));

function namesOf({ file, pattern }) {
  const names = tests.filter((test) => test.file.endsWith(`/${file}.test.ts`)).map(({ name }) => name);
  return pattern.split('|').flatMap((part) => {
    const picked = names.filter((name) => new RegExp(part).test(name));
    if (picked.length === 0) throw new Error(`guest-tests.txt: no test of ${file} matches "${part}"`);
    return picked;
  });
}

/** What uses no cgroup is the same on every layout, so of the guests that have cgroups only v2 runs it. */
const isRepeat = (name, setup) =>
  ['v1', 'delegated'].includes(setup) && /without cgroups|cgroup: false/.test(name);

const toPattern = (name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll(' > ', ' (> )?');
for (const setup of new Set(rows.flatMap(({ setups }) => setups))) {
  const chosen = rows.filter(({ setups }) => setups.includes(setup));
  const names = chosen
    .flatMap(namesOf)
    .filter((name) => !isRepeat(name, setup))
    .map(toPattern);
  writeFileSync(
    `build-test/${setup}.arguments`,
    ['-t', `^(${names.join('|')})$`, ...filesOf(chosen)].join('\n'),
  );
}
