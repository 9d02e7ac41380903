// Programs as a distribution builds them, sampled by us and by perf at once.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDirectory, sh } from '../support/containers.js';
import { AS_NOBODY, isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { profileRun } from './folded.js';

const PYTHON = `
import json, re
for round in range(70):
    rows = [{"id": i, "name": "row %d" % (i * 7919 % 5003)} for i in range(5000)]
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    re.findall(r"row (\\d+)", text), json.loads(text)`;

const QUERY = `select count(distinct md5(i::text)), sum(i::numeric * i) from generate_series(1, 400000) i`;

function postgres(directory: string): string[] {
  const bin = `/usr/lib/postgresql/${readdirSync('/usr/lib/postgresql')[0]}/bin`;
  const become = isRoot ? AS_NOBODY : [];
  const data = join(directory, 'data');
  chmodSync(directory, 0o777);
  const [program, ...args] = [...become, `${bin}/initdb`, '--no-sync', '--no-locale', data];
  execFileSync(program, args, { cwd: directory, stdio: 'ignore' });
  return sh('echo "$0" | "$@"', QUERY, ...become, `${bin}/postgres`, '--single', '-D', data, 'postgres');
}

const PROGRAMS = [
  {
    name: 'xz',
    needs: 'program:xz',
    command: () => sh('head -c 5000000 "$0" | xz -2 >/dev/null', process.execPath),
  },
  { name: 'python3', needs: 'program:/usr/bin/python3', command: () => ['/usr/bin/python3', '-c', PYTHON] },
  { name: 'postgres', needs: 'debian-postgres', command: postgres },
];

/** The share of the samples that have each function anywhere in their stack, and as their innermost named one. */
function sharesOf(stacks: { frames: string[]; weight: number }[]) {
  const whole = stacks.reduce((sum, { weight }) => sum + weight, 0);
  const [total, self] = [new Map(), new Map()];
  for (const { frames, weight } of stacks) {
    const named = frames.filter((name) => !/^\[|\+0x|@plt$/.test(name));
    for (const name of new Set(named)) total.set(name, (total.get(name) ?? 0) + weight / whole);
    self.set(named.at(-1), (self.get(named.at(-1)) ?? 0) + weight / whole);
  }
  return { total, self };
}

function perfStacks(file: string, name: string) {
  const script = ['script', '-i', file, '--comms', name, '--no-inline', '-F', 'comm,ip,sym'];
  return execFileSync('perf', script, {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    stdio: ['ignore', 'pipe', 'ignore'],
  })
    .trim()
    .split('\n\n')
    .map((sample) => ({
      frames: [...sample.matchAll(/^\s+[0-9a-f]+ ([^@\n]+(?:@plt)?)/gm)].map(([, frame]) => frame).reverse(),
      weight: 1,
    }));
}

test.for(PROGRAMS)(
  "$name's stacks are whole, and its top functions are perf's",
  async ({ name, needs, command }, context) => {
    need(context, 'perf', 'perf-stat', needs);
    const directory = scratchDirectory();
    const data = join(directory, 'perf.data');
    const perf = [
      'perf',
      'record',
      '-q',
      '-N',
      '-B',
      '-e',
      'cpu-clock:u',
      '-F',
      '503',
      '--call-graph',
      'dwarf,32768',
      '-o',
      data,
    ];
    const run = await profileRun(
      [...perf, '--', ...command(directory)],
      ['--profile-event', 'cpu-clock:u', '--profile-rate', '499'],
    );
    const own = run.stacks.filter(({ stack }) => stack.startsWith(`${name};`));
    const ours = sharesOf(own.map(({ stack, weight }) => ({ frames: stack.split(';').slice(1), weight })));
    const samples = perfStacks(data, name);
    const theirs = sharesOf(samples);
    const of = (pattern: string) => run.weightOf(new RegExp(`^${name};${pattern}`));
    console.log(
      `${name}: ${samples.length} samples, ${(100 - (100 * of('\\[(broken|cut)')) / of('')).toFixed(1)}% whole`,
    );
    expect(of('\\[(broken|cut)') / of('')).toBeLessThanOrEqual(0.05);
    expect(samples.length).toBeGreaterThan(100);
    // perf's own unwinder gives up on some samples, which may have been in any function.
    const unwound = samples.filter(({ frames }) => frames.length > 3).length / samples.length;
    expect(unwound).toBeGreaterThan(0.7);
    // Five standard errors of the difference between two samples of that size. The two may choose different names of
    // one function of the C library, whose own names begin with an underscore.
    const expectAlike = (figure: string, leader) => {
      const top = [...leader[figure]]
        .filter(([function_]) => !/^_[_a-z]|^c?free$/.test(function_))
        .sort((a, b) => b[1] - a[1]);
      for (const [function_, share] of top.slice(0, 5)) {
        const error = Math.sqrt((2 * Math.max(share * (1 - share), 0.02)) / samples.length);
        const excess = (ours[figure].get(function_) ?? 0) - (theirs[figure].get(function_) ?? 0);
        expect(excess, function_).toBeGreaterThanOrEqual(-5 * error);
        expect(excess, function_).toBeLessThanOrEqual(5 * error + 1 - unwound);
      }
    };
    for (const figure of ['self', 'total']) {
      expectAlike(figure, theirs);
      expectAlike(figure, ours);
    }
  },
);
