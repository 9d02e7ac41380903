// What users stored opens in every later release. So each format has a version, and each version a fixture.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/programs.js';
import { readRecording } from '../support/recordings.js';

/** By the file in lib/ that declares the format's version: its fixture in test/, with N for that version. */
const FIXTURES = {
  'agent/config/file.ts': 'agent/fixtures/agent-vN.yaml',
  'agent/terminations.ts': 'agent/fixtures/terminations-vN',
  'bench/suite.ts': 'bench/fixtures/suite-vN.yaml',
  'broker/runtime/store.ts': 'formats/fixtures/broker-state-vN.jsonl',
  'cli/top/piped.ts': 'formats/fixtures/top-vN.jsonl',
  'cli/volume/action.ts': 'formats/fixtures/volumes-vN.json',
  'containers/checkpoints/format.ts': 'containers/fixtures/work-directory-vN',
  'containers/run-result.ts': 'formats/fixtures/run-result-vN.json',
  'doctor/diagnose.ts': 'formats/fixtures/diagnosis-vN.json',
  'collector/ledger.ts': 'formats/fixtures/served-metrics-vN.json',
  'export/rows.ts': 'formats/fixtures/readings-vN.jsonl',
  'isolators/gpu/lock-directory.ts': 'formats/fixtures/gpu-claim-vN.lock',
  'metrics/bench-report.ts': 'bench/fixtures/baseline-vN.json',
  'recording/format.ts': 'recording/fixtures/vN.arrows',
  'recording/summary.ts': 'formats/fixtures/summary-vN.json',
};

/** The versions of what is sent, and never stored. */
const PROTOCOLS = ['export/live-data.ts', 'launcher/protocol.ts'];

/** The files that write to disk, and declare no version of their own because they write: */
const OTHER_WRITERS = {
  'agent/standard-error.ts': 'standard error',
  'bench/timed-run.ts': "a workload's output",
  'cli/output.ts': 'what a command gives it: results, whose versions are above, and exports',
  'cli/record/progress.ts': 'standard error',
  'cli/submit/task-output.ts': "a workload's output",
  'common/replace-file.ts': 'what its callers, which are listed too, give it',
  'containers/checkpoints/cpu-floor.ts': 'the format of containers/checkpoints/format.ts',
  'containers/checkpoints/work-directory.ts': 'the format of containers/checkpoints/format.ts',
  'containers/sandbox.ts': "a workload's output",
  'recording/trigger/saved-files.ts': 'the format of recording/format.ts',
  'recording/writer.ts': 'the format of recording/format.ts',
};

const DECLARES_VERSION = /(?:\b[A-Z_]*VERSION = |\b(?:schema|format)Version: )'?(\d+)[';,]/;
const WRITES =
  /\b(?:writeFile|replaceFile|appendFile|createWriteStream|O_CREAT|new OutputFile\()|\bopen(?:Sync)?\(.*, '[wa]x?\+?'/;

const textOf = (path: string) => readFileSync(join(projectRoot, path), 'latin1');
const filesIn = (path: string) =>
  readdirSync(join(projectRoot, path), { recursive: true })
    .filter((name) => statSync(join(projectRoot, path, name)).isFile())
    .sort();
const sourcesThatMatch = (pattern: RegExp) =>
  filesIn('lib').filter((name) => pattern.test(textOf(`lib/${name}`)));

test('each format that declares a version is listed here', () => {
  expect(sourcesThatMatch(DECLARES_VERSION)).toEqual([...Object.keys(FIXTURES), ...PROTOCOLS].sort());
});

test('each file that writes to disk declares a version, or is listed here with the reason', () => {
  const unversioned = sourcesThatMatch(WRITES).filter((name) => !(name in FIXTURES));
  expect(unversioned).toEqual(Object.keys(OTHER_WRITERS).sort());
});

// A kind of note is added without a new version, so the versions' fixtures need not have it.
test('the notes of a profile have a fixture', () => {
  const { entries } = readRecording(join(projectRoot, 'test/formats/fixtures/stacks-v2.arrows'));
  expect(entries.map(({ type }) => type)).toEqual(expect.arrayContaining(['stacks', 'mark']));
});

test.for(Object.entries(FIXTURES))(
  'each version of %s has a fixture that a test opens',
  ([source, pattern]) => {
    const latest = Number(DECLARES_VERSION.exec(textOf(`lib/${source}`))[1]);
    const tests = filesIn('test')
      .filter((name) => name.endsWith('.test.ts'))
      .map((name) => textOf(`test/${name}`));
    expect(latest).toBeGreaterThan(0);
    for (let version = 1; version <= latest; version++) {
      const fixture = `test/${pattern.replace('vN', `v${version}`)}`;
      expect(existsSync(join(projectRoot, fixture)), `${fixture} exists`).toBe(true);
      expect(
        tests.some((text) => text.includes(basename(fixture))),
        `a test names ${fixture}`,
      ).toBe(true);
      // Arrow keeps a key apart from its value. Its reader refuses a recording that has none.
      if (fixture.endsWith('.arrows')) continue;
      const isDirectory = statSync(join(projectRoot, fixture)).isDirectory();
      for (const file of isDirectory ? filesIn(fixture).map((name) => join(fixture, name)) : [fixture])
        expect(textOf(file), file).toMatch(new RegExp(`[vV]ersion"?: ?"?${version}\\b`));
    }
  },
);
