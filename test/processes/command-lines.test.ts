import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { CommandShortener, commandLineOf } from '../../lib/processes/command-lines.js';

const named = (argv: string[]) => ({ name: argv[0].split('/').at(-1), argv });
function shortened(argvs: string[][], width: number): string[] {
  const rows = argvs.map(named);
  const shortener = new CommandShortener(rows);
  return rows.map((row) => shortener.shorten(row, width));
}

const FLAGS = Array.from({ length: 40 }, (_, at) => `-DFEATURE_${at}=1`).join(' ');
/** As GCC 12's driver starts it. */
const cc1plus = (stem: string, at: number, more = '-O2', target = 'app') =>
  `/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus -quiet -I ../include -MMD obj/${target}/${stem}.d -MF .deps/${stem}.o.d.raw -MQ obj/${target}/${stem}.o ${FLAGS} ../src/${stem}.cc -quiet -dumpdir obj/${target}/ -dumpbase ${stem}.cc -dumpbase-ext .cc ${more} -std=c++20 -o /tmp/cc${(at + 46_656).toString(36)}Xq.s`.split(
    ' ',
  );

test.for([1, 2, 200, 1000])('the source file shows among %i compiles', (count) => {
  const argvs = Array.from({ length: count }, (_, at) => cc1plus(`unit${at}`, at));
  for (const width of [32, 60, 120]) {
    shortened(argvs, width).forEach((line, at) => {
      expect(line).toMatch(new RegExp(`^cc1plus .*/unit${at}\\.cc `));
      expect(line).not.toContain('/tmp/');
    });
  }
  if (count > 1) expect(shortened(argvs, 60)[0]).toBe('cc1plus … ../src/unit0.cc …');
});

test("a build's step shows no more flags than tell it apart", () => {
  const steps = [cc1plus('a', 1), cc1plus('b', 2), cc1plus('c', 3, '-O0', 'test')];
  expect(shortened(steps, 200)[2]).toBe('cc1plus … ../src/c.cc …');
  expect(shortened([`ld -plugin lto.so -m elf_x86_64 -o app ${FLAGS}`.split(' ')], 80)).toEqual([
    'ld … -o app …',
  ]);
});

test('two compiles of one file show what else differs', () => {
  const flags = ['-O0', '-O3'].flatMap((level) => ['a', 'b'].map((stem, at) => cc1plus(stem, at, level)));
  expect(shortened(flags, 50)).toEqual([
    'cc1plus … ../src/a.cc … -O0 …',
    'cc1plus … ../src/b.cc … -O0 …',
    'cc1plus … ../src/a.cc … -O3 …',
    'cc1plus … ../src/b.cc … -O3 …',
  ]);
  const targets = ['app', 'test'].flatMap((target) =>
    ['a', 'b'].map((stem) => cc1plus(stem, 1, '-O2', target)),
  );
  expect(new Set(shortened(targets, 50)).size).toBe(4);
});

test('a long word is cut around the part that differs', () => {
  const deep = 'some/long/path/'.repeat(9);
  const paths = shortened(
    ['red', 'blue'].map((part) => ['tsc', `${deep}${part}/${deep}index.ts`]),
    30,
  );
  expect(paths).toEqual([expect.stringContaining('/red'), expect.stringContaining('/blue')]);
  const scripts = shortened(
    ['a', 'b'].map((stem) => ['/bin/sh', '-c', `cc ${FLAGS} ${stem}.c ${FLAGS}`]),
    40,
  );
  expect(scripts).toEqual([expect.stringMatching(/^sh .* a\.c…'$/), expect.stringMatching(/^sh .* b\.c…'$/)]);
});

test("a script, and an option's value with its option, stay", () => {
  const argvs = ['1', '2'].map((seed) =>
    `/usr/bin/python3 train.py ${FLAGS} --seed ${seed} --fast`.split(' '),
  );
  expect(shortened(argvs, 40)).toEqual(['python3 train.py … --seed 1 …', 'python3 train.py … --seed 2 …']);
});

test('a title is not quoted, and a process without arguments has its name', () => {
  expect(commandLineOf({ name: 'postgres', argv: ['postgres: ann db [local] SELECT', '', ''] })).toBe(
    'postgres: ann db [local] SELECT',
  );
  expect(commandLineOf({ name: 'a\nb' })).toBe('[a\\nb]');
  expect(commandLineOf({ name: 'ld', argv: ['ld', 'a.o'], argvTruncated: true })).toBe('ld a.o…');
});

test('a shell splits a whole line into the same words', () => {
  const argv = ['printf', '%s\\0', "it's", '', 'a b', '$HOME', '\x1b[2J\n', '日本'];
  const words = execFileSync('bash', ['-c', commandLineOf(named(argv))], { encoding: 'utf8' });
  expect(words.split('\0').slice(0, -1)).toEqual(argv.slice(2));
});

test('any line fits any width, in cells, with nothing that a terminal acts on', () => {
  const unit = fc.constantFrom(..."ab-/. '\\\n\x1b\u202e\u0301日😀");
  const argv = fc.array(fc.string({ unit, maxLength: 40 }), { maxLength: 6 });
  const property = fc.property(fc.array(argv, { minLength: 1, maxLength: 3 }), fc.nat(60), (argvs, width) => {
    const rows = argvs.map((argv) => ({ name: 'x\x07', argv }));
    const line = new CommandShortener(rows, stringWidth).shorten(rows[0], width);
    expect(stringWidth(line)).toBeLessThanOrEqual(width);
    expect(line).not.toMatch(/[\p{Cc}\p{Cs}\u202e]/u);
  });
  fc.assert(property, { numRuns: 300 });
});
