import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { planJobs } from '../../lib/bench/plan.js';
import { loadSuite } from '../../lib/bench/suite.js';
import { scratchDirectory } from '../support/containers.js';
import { projectRoot } from '../support/programs.js';

const fixture = (name: string) => readFileSync(`${import.meta.dirname}/fixtures/${name}`, 'utf8');

function load(content: string | Buffer) {
  const path = `${scratchDirectory()}/suite`;
  writeFileSync(path, content);
  return loadSuite(path);
}

const FORMS = {
  'as it is': (text: string) => text,
  'with a byte-order mark and CRLF': (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
  'in UTF-16': (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
};

test.for(['suite-v1.yaml', 'suite.json'].flatMap((name) => Object.keys(FORMS).map((form) => [name, form])))(
  '%s %s',
  ([name, form]) => {
    const { commands, options } = load(FORMS[form](fixture(name)));
    const jobs = planJobs(commands, options);
    expect(jobs.map(({ label, argv }) => [label, argv])).toEqual([
      ['true', ['true']],
      ['python 3.9', ['echo', '3.9']],
      ['python 3.10', ['echo', '3.10']],
      ['sleep 0.01', ['sleep', '0.01']],
    ]);
    expect(jobs[3]).toMatchObject({
      hooks: { prepare: { argv: ['true'] } },
      runOptions: { limits: { timeout: '1m' } },
      env: { GREETING: 'grüß dich' },
    });
  },
);

test('anchors merge, and an empty or null value is no value', () => {
  const { commands } = load(
    'commands:\n- &a {command: a, prepare: p}\n- <<: *a\n  command: b\n  setup:\n  cleanup: null',
  );
  expect(commands[1]).toEqual({ command: 'b', prepare: 'p' });
});

test('the example is valid', () => {
  const { commands, options } = loadSuite(`${projectRoot}/examples/bench.yaml`);
  expect(planJobs(commands, options).length).toBeGreaterThan(1);
});

test.for([
  ['', /:1: the suite: expected keys and values/],
  ['runs: 3', /:1: commands: expected a list/],
  ['commands: [a]\nnewKey: 1\nversion: 2', /:3: version: .* not 2. Upgrade it.$/],
  ['version: one\ncommands: [a]', /:1: version: .* Write 1, or leave it out/],
  ['version: [1]\ncommands: [a]', /:1: version: .* Write 1, or leave it out/],
  ['commands: [a]\nmin-runs: 3', /:2: min-runs: unknown key. Did you mean "minRuns"/],
  ['commands: [a]\nruns: many', /:2: runs: .*"many" is not a whole number/],
  ['commands:\n- a\n- name: b', /:3: commands.1.command: /],
  [
    'commands:\n- command: a\n  limits:\n    cpus: 1\n    timeout: 5',
    /:5: commands.0.limits.timeout: .*not a duration/,
  ],
  ['commands: [a]\nlimits:\n  memroy: 1G', /:3: .*Did you mean "memory"/],
  ['commands: [a]\ngate:\n  wall: 5', /:3: gate.wall: .*as in 5%/],
  ['commands: [a]\nevents: cylces', /:2: events: .*Did you mean "cycles"/],
  ['commands: [a]\nruns: 1\nruns: 2', /:3: Map keys must be unique/],
  ['commands: [a]\nruns:\u00a03\nseed: 1', /:2: replace the no-break space/],
  ['// note\n{\n"commands": ["a"]}', /:1: a comment starts with #/],
  ['commands:\n- ! grep x', /:2: .* in quotes/],
  ['commands:\n- a\n- {program}', /:3: commands.1/],
  ['{\n"commands": ["a"]\n"runs": 3}', /:3: /],
  [Buffer.from('commands: [grüß]', 'latin1'), /Save it as UTF-8/],
])('%j is refused with its line', ([content, message]) => {
  expect(() => load(content)).toThrow(message);
});
