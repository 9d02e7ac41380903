import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dragAcross, hasLightGrid, openPage } from '../support/browser.js';
import { actor, cgroupsOwnedBy, scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';

const FIXTURES = `${import.meta.dirname}/../bench/fixtures`;
const EXPORTS = '--export-json json --export-csv csv --export-markdown markdown'.split(' ');

async function inScratch(command: string[]) {
  const cwd = scratchDirectory();
  const ended = await startProcess(command, { cwd }).ended;
  return { ...ended, cwd, read: (name: string) => readFileSync(`${cwd}/${name}`, 'utf8') };
}
const bench = (...args: string[]) => inScratch([...CLI, 'bench', ...args]);

describe('beside hyperfine', () => {
  test.for([
    [
      [
        '-L',
        'a',
        '1,2',
        '-L',
        'b',
        'x\\,y,',
        '-s',
        'echo s{a} >>log',
        '-c',
        'echo c >>log',
        'echo {a}{b} >>log',
        'echo {b}{a} >>log',
      ],
    ],
    [
      [
        '-P',
        'd',
        '0.30',
        '0.7',
        '-D',
        '0.2',
        '-n',
        'n{d}',
        '-p',
        'echo p{d} >>log',
        '-w',
        '1',
        'echo {d} >>log',
      ],
    ],
    [['-i', '-n', 'first', '-p', 'echo 1 >>log', '-p', 'echo 2 >>log', 'exit 3', 'kill $$']],
    [['-N', '--output', './log', `printf '%s|' "a b" $HOME \\* ''`]],
  ])('%j runs and exports the same', async ([flags], context) => {
    need(context, 'program:hyperfine');
    // hyperfine cannot write Markdown when its shell correction leaves a time of zero.
    const hasTable = flags.includes('-N');
    const args = ['-r', '2', '-u', 'millisecond', ...EXPORTS.slice(0, hasTable ? 6 : 4), ...flags];
    const [ours, theirs] = await Promise.all([
      bench('--order', 'sequential', ...args),
      inScratch(['hyperfine', ...args]),
    ]);
    expect(ours.code).toBe(0);
    expect(ours.read('log')).toBe(theirs.read('log'));

    const [ourResults, theirResults] = [ours, theirs].map(({ read }) => JSON.parse(read('json')).results);
    expect(ourResults).toMatchObject(
      theirResults.map(({ command, exit_codes, parameters, times, memory_usage_byte: _, ...figures }) => ({
        ...{ command, exit_codes, ...(parameters && { parameters }) },
        ...Object.fromEntries(Object.keys(figures).map((name) => [name, expect.any(Number)])),
        times: times.map(() => expect.any(Number)),
      })),
    );
    const firstLine = (text: string) => text.split('\n')[0];
    expect(firstLine(ours.read('csv')).replace(/,failed_runs.*/, '')).toBe(firstLine(theirs.read('csv')));
    if (hasTable) expect(firstLine(ours.read('markdown'))).toBe(firstLine(theirs.read('markdown')));
  });
});

test('the summary gives a verdict, and makes way for an export on standard output', async () => {
  const { stdout, stderr } = await bench(
    '-N',
    '-r',
    '5',
    '--reference',
    'true',
    '--reference-name',
    'idle',
    'sleep 0.3',
    '--json',
    '-',
  );
  expect(stderr).toMatch(/Wall time against idle\n {2}slower .* sleep 0.3\n/);
  expect(stderr).not.toContain('\x1b');
  expect(JSON.parse(stdout).results[1].min).toBeGreaterThanOrEqual(0.3);
});

test('the progress bar tells the time left', async () => {
  const { stderr } = await bench('-N', '-r', '3', '--style', 'full', 'sleep 0.11');
  expect(stderr).toMatch(/Measuring +█{8}░{16} 1 runs?, \d+:\d\d left/);
});

test('a variable that is not UTF-8 reaches the command as it is', async () => {
  const line = [...CLI, 'bench', '-r', '1', 'printf %s "$BYTE" > out'];
  const { cwd } = await inScratch(['sh', '-c', `BYTE=$(printf '\\377') exec "$@"`, 'sh', ...line]);
  expect([...readFileSync(`${cwd}/out`)]).toEqual([0xff]);
});

test('flags override a suite', async () => {
  const { stdout } = await bench('--suite', `${FIXTURES}/suite-v1.yaml`, '-M', '1', '--json', '-');
  expect(JSON.parse(stdout).results.map(({ times }) => times.length)).toEqual([1, 1, 1, 1]);
});

test.for([
  [['false'], 1, /"false" exited with 1/],
  [['--ignore-failure=2,3', 'exit 4'], 1, /exited with 4/],
  [['-N', '-i', '-r', '1', '--timeout', '10ms', 'sleep 9'], 1, /not saved.*hit a limit/s],
  [['-N', 'no-such-program'], 127, /command not found/],
  [[], 125, /give commands/],
  [['-L', 'x'], 125, /takes 2 values/],
  [['-p', 'a', '-p', 'b', 'true'], 125, /once for each of the 1 commands/],
  [['--input', '/', 'cat'], 125, /input: cannot use/],
  [['--export-csv', '/no/such/file', 'true'], 125, /cannot write/],
  [['--baseline', 'missing', 'true'], 125, /cannot read the baseline/],
  [
    [
      '--baseline',
      `${FIXTURES}/baseline-v1.json`,
      '--style',
      'none',
      '-r',
      '5',
      '-n',
      'nap',
      '--gate',
      'rss=5%',
      actor('hold 20').join(' '),
    ],
    2,
    /was not saved.*Gate failed.*over the \+5% allowed/s,
  ],
])('%j exits with %i and saves no baseline', async ([args, status, message]) => {
  const { code, stderr, cwd } = await bench('--save-baseline', 'saved', ...args);
  expect([code, stderr]).toEqual([status, expect.stringMatching(message)]);
  expect(existsSync(`${cwd}/saved`)).toBe(false);
});

test('an export that cannot be written does not cost the others', async () => {
  const { code, stderr, read } = await bench('-Nr1', '--json', '/dev/full', '--export-csv', 'csv', 'true');
  expect([code, stderr]).toEqual([125, expect.stringContaining('ENOSPC')]);
  expect(read('csv')).toContain('\ntrue,');
});

test('Ctrl-C keeps the runs made so far, and cleans up', async () => {
  const cwd = scratchDirectory();
  const command = 'test $HYPERFINE_ITERATION -lt 3 || { touch stuck; sleep 600; }';
  const { child, ended } = isometer(['bench', '-c', 'touch cleaned', '--export-json', 'json', command], {
    cwd,
    detached: true,
  });
  await eventually(() => existsSync(`${cwd}/stuck`));
  process.kill(-child.pid, 'SIGINT');
  expect(await ended).toMatchObject({ code: 130, stdout: expect.stringContaining('(3 runs)') });
  expect(JSON.parse(readFileSync(`${cwd}/json`, 'utf8'))).toMatchObject({
    stoppedBy: 'interrupt',
    results: [{ exit_codes: [0, 0, 0] }],
  });
  expect([existsSync(`${cwd}/cleaned`), cgroupsOwnedBy(child.pid)]).toEqual([true, []]);
});

describe('names stay text', () => {
  const NAMES = ['=1+1', 'a|b', '<b>', '`x`\x1b[2J\n', '</script><img src=x onerror=alert(1)>'];
  const named = (...flags: string[]) =>
    bench('-N', '-r', '4', ...NAMES.flatMap((name) => ['-n', name, 'true']), ...flags);

  test('in the terminal and every export of text', async () => {
    const { stdout, read } = await named(...EXPORTS, '--export-asciidoc', 'adoc', '--export-orgmode', 'org');
    expect(stdout).toContain('Benchmark 4: `x`\\x1b[2J\\n (4 runs');
    expect(JSON.parse(read('json')).results.map(({ command }) => command)).toEqual(NAMES);
    expect(read('csv')).toContain("\n'=1+1,0.");
    const cells = read('markdown')
      .split('\n')
      .slice(2, 6)
      .map((row) => row.split(' | ')[0]);
    expect(cells).toEqual(['| `=1+1`', '| `a\\|b`', '| `<b>`', '| `` `x`\\x1b[2J\\n ``']);
    expect(read('adoc')).toMatch(/^\[%header,cols="<l,.*\n\|===\n\|Command /);
    expect(read('adoc')).toMatch(/\n\|a\\\|b( \|\d[^|]*){4}\n\|<b> /);
    expect(read('adoc').split('|===\n\n')[1]).toMatch(/^( .*\n)+$/);
    const orgCells = [...read('org').matchAll(/^\| (.*?) \| \d/gm)].map(([, cell]) => cell);
    expect(orgCells.slice(0, 3)).toEqual(['==1+1=', 'a\\vert{}b', '=<b>=']);
    expect(read('org').split('\n\n')[1]).toMatch(/^(: .*\n)+$/);
  });

  test('in the page, whose charts follow the chosen metric', async (context) => {
    const { cwd } = await named('--html', 'page.html');
    const page = await openPage(context, `${cwd}/page.html`);
    const column = (number: number) => page.locator(`#comparison td:nth-child(${number})`).allTextContents();
    expect(await column(1)).toEqual(NAMES.with(3, '`x`\\x1b[2J\\n'));
    expect(await page.locator('b, img').count()).toBe(0);
    expect((await column(3))[0]).toMatch(/s$/);
    await page.getByLabel('Metric').selectOption({ label: 'peak resident' });
    expect((await column(3))[0]).toMatch(/iB$/);

    const isDrawnInColor = (canvases: HTMLCanvasElement[]) =>
      canvases.map((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        return data.some(
          (red, at) => at % 4 === 0 && data[at + 3] > 100 && Math.abs(red - data[at + 2]) > 40,
        );
      });
    expect(await page.locator('canvas').evaluateAll(isDrawnInColor)).toEqual(
      Array(NAMES.length + 1).fill(true),
    );

    expect(await hasLightGrid(page)).toBe(true);
    await page.emulateMedia({ colorScheme: 'dark' });
    await expect.poll(() => hasLightGrid(page), { timeout: 20_000 }).toBe(false);

    const plot = page.locator('#run-order .u-over');
    // The selection is gone once the button is up, so it is measured just before.
    await page.evaluate(() =>
      addEventListener('pointerup', () => {
        const { offsetWidth, parentElement } = document.querySelector<HTMLElement>('#run-order .u-select');
        document.title = `${offsetWidth / parentElement.offsetWidth}`;
      }),
    );
    await dragAcross(page, plot, 0.2, 0.45);
    expect(Number(await page.title())).toBeCloseTo(0.25);
  });
});
