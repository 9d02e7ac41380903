import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dragAcross, openPage } from '../support/browser.js';
import { isometer } from '../support/node-process.js';
import { MadeUpTable, pageOfTable } from '../support/process-tables.js';
import { scratchFile } from '../support/recordings.js';

const SECONDS = 10;
const LANE_PIXELS = 20;

function open(context, table, options = {}) {
  const file = scratchFile('page.html');
  writeFileSync(file, pageOfTable(table, SECONDS));
  return openFile(context, file, options);
}

async function openFile(context, file: string, options = {}) {
  const page = await openPage(context, file, options);
  const users = page.getByRole('region', { name: 'Who used the range' });
  await users.waitFor();
  const tree = page.getByRole('application', { name: 'Process tree' });
  const selected = page.getByRole('region', { name: 'Selected process' });
  return {
    page,
    tree,
    users,
    selected,
    search: page.getByRole('searchbox', { name: 'Search processes' }),
    selectedPid: () => selected.locator('dd').first().innerText(),
    lines: () =>
      users
        .locator('tbody tr')
        .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))),
    /** The place of a time on the chart above, in a lane of the tree. */
    async pointAt(seconds: number, lane: number) {
      const { x, width } = await page.locator('.u-over').boundingBox();
      return [x + (width * seconds) / SECONDS, (await tree.boundingBox()).y + (lane + 0.5) * LANE_PIXELS];
    },
  };
}

/** The red, green, blue and opacity that the tree has at a place in the window. */
const pixelAt = (page, [x, y]: number[]): Promise<number[]> =>
  page.locator('.processes canvas').evaluate(
    async (canvas, [x, y]) => {
      await new Promise(requestAnimationFrame);
      const { left, top } = canvas.getBoundingClientRect();
      return [...canvas.getContext('2d').getImageData(x - left, y - top, 1, 1).data];
    },
    [x, y],
  );

const isRed = ([red, green, blue]: number[]) => red > 2 * green && red > 2 * blue;

/** Lane 0 has make. Lane 1 has the compile of a.c, and then ld. Lane 2 has that of b.c, and then two brief ones. */
function smallBuild() {
  const table = new MadeUpTable();
  const make = table.add(undefined, ['make', '-j2'], 0, 10, { cpuSeconds: 0.1 });
  table.add(make, ['cc', '-c', 'a.c'], 1, 5, {
    cpuSeconds: 2,
    peakRssBytes: 64 * 2 ** 20,
    writeBytes: 8192,
    atLeast: ['peakRssBytes'],
    readBytes: undefined,
    unavailable: { readBytes: 'the kernel does not count I/O' },
    spans: [
      [1, 3, { cpuSeconds: 2, readBytes: Number.NaN, rssBytes: 60 * 2 ** 20 }],
      [3, 5, { readBytes: Number.NaN, writeBytes: 8192, threads: 0 }],
    ],
  });
  table.add(make, ['cc', '-c', 'b.c'], 2, 6, { cpuSeconds: 3, peakRssBytes: 32 * 2 ** 20 });
  table.add(make, ['ld', 'a.o', 'b.o'], 6, 9, { cpuSeconds: 1.5, peakRssBytes: 128 * 2 ** 20 });
  table.add(make, ['false'], 8, 8.0001, { exitCode: 1 });
  table.add(make, ['true', 'built with ld'], 8.0002, 8.0003);
  return table;
}

test("bars lie on the charts' time axis, and show waiting, failure and all that their rows say", async (context) => {
  const { page, pointAt, selected } = await open(context, smallBuild(), { permissions: ['clipboard-read'] });
  const opacityAt = async (seconds: number, lane: number) =>
    (await pixelAt(page, await pointAt(seconds, lane)))[3];
  for (const seconds of [0.98, 5.02]) expect(await opacityAt(seconds, 1)).toBe(0);
  for (const seconds of [1.02, 2.98]) expect(await opacityAt(seconds, 1)).toBeGreaterThan(128);
  for (const seconds of [3.02, 4.97]) expect(await opacityAt(seconds, 1)).toBeCloseTo(50, -1);
  expect(isRed(await pixelAt(page, await pointAt(8, 2)))).toBe(true);
  expect(isRed(await pixelAt(page, await pointAt(8, 1)))).toBe(false);

  await page.mouse.move(...(await pointAt(4, 1)));
  const tooltip = page.getByRole('tooltip');
  expect((await tooltip.locator('dl').innerText()).split('\n')).toEqual(
    Object.entries({
      pid: '1002',
      parent: 'make (1001)',
      user: 'ada',
      started: '1.000 s',
      ended: '5.000 s',
      lasted: '4.000 s',
      CPU: '2.000 s',
      'peak memory': 'at least 64.0 MiB',
      read: 'unknown: the kernel does not count I/O',
      dirtied: '8.0 KiB',
      status: 'exit code 0',
    }).flat(),
  );
  await page.mouse.move(...(await pointAt(8.015, 2)));
  expect(await tooltip.innerText()).toContain('exit code 1');

  await page.mouse.click(...(await pointAt(3, 2)));
  await selected.getByRole('button', { name: 'Copy command' }).click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe('cc -c b.c');
  await page.mouse.dblclick(...(await pointAt(3, 2)));
  expect(await page.locator('nav output').innerText()).toContain('1.800 s to 6.200 s');
});

test('the table lists who used the range, by process or by program, in any order', async (context) => {
  const table = { ...smallBuild(), lostRecords: 1234, unaccountedCpuSeconds: 0.25, method: 'polling' };
  const { page, tree, users, search, lines, selectedPid } = await open(context, {
    ...table,
    fallbackReason: 'No BPF.',
  });
  const text = await page.getByRole('region', { name: 'Processes', exact: true }).innerText();
  expect(text).toContain('6 processes used 6.600 s of CPU time. No row accounts for another 250.0 ms.');
  expect(text).toContain("1,234 of the kernel's records were lost");
  expect(text).toMatch(/found by polling.* No BPF\./);
  expect((await lines()).slice(0, 2)).toEqual([
    ['cc -c b.c', '1003', '3.000 s', '32.0 MiB', '0 B', '0 B'],
    ['cc -c a.c', '1002', '2.000 s', '≥ 64.0 MiB', 'unknown', '8.0 KiB'],
  ]);
  await users.getByRole('button', { name: 'peak memory' }).click();
  expect((await lines())[0][0]).toBe('ld a.o b.o');
  await users.getByRole('button', { name: 'CPU' }).click();
  await users.getByRole('combobox').selectOption('By program');
  expect((await lines())[0]).toEqual(['cc', '2', '5.000 s', '≥ 64.0 MiB', '≥ 0 B', '8.0 KiB']);

  await users.getByRole('button', { name: 'ld', exact: true }).click();
  expect(await lines()).toEqual([['ld', '1', '1.500 s', '128.0 MiB', '0 B', '0 B']]);
  await search.clear();

  await users.getByRole('combobox').selectOption('At the memory peak');
  expect(await lines()).toEqual([['cc -c a.c', '1002', '2.000 s', '60.0 MiB', 'unknown', '8.0 KiB']]);
  expect(await users.innerText()).toContain(
    'At 3.000 s, 1 process had 60.0 MiB resident. Between two readings, ld (1004) alone reached 128.0 MiB.',
  );

  await users.getByRole('combobox').selectOption('By process');
  await users.getByRole('button', { name: 'CPU' }).click();
  await dragAcross(page, tree, 0.4, 0.7);
  expect((await lines()).map(([command, , cpu]) => [command, Number.parseFloat(cpu)])).toEqual([
    ['cc -c b.c', expect.closeTo(1.5, 1)],
    ['ld a.o b.o', expect.closeTo(500, -1.5)],
    ['make -j2', expect.closeTo(30, 0)],
    ['cc -c a.c', 0],
  ]);
  await users.getByRole('button', { name: 'ld a.o b.o' }).click();
  expect(await selectedPid()).toBe('1004');
});

test('the keyboard moves between bars, zooms to one, and steps through matches', async (context) => {
  const { page, tree, search, lines, selectedPid, pointAt } = await open(context, smallBuild());
  const unmatched = await pointAt(8, 1);
  const [, , , opacity] = await pixelAt(page, unmatched);
  const matches = page.getByRole('status', { name: 'Matches' });
  await search.fill('.C cc');
  expect(await matches.innerText()).toBe('2 matches');
  expect((await pixelAt(page, unmatched))[3]).toBeLessThan(opacity / 2);
  expect(await lines()).toHaveLength(2);
  const pidsAfter = async (...keys: string[]) => {
    const pids = [];
    for (const key of keys) pids.push(await page.keyboard.press(key).then(selectedPid));
    return pids.map(Number);
  };
  expect(await pidsAfter('Enter', 'Enter', 'Enter', 'Shift+Enter')).toEqual([1002, 1003, 1002, 1003]);
  expect(await matches.innerText()).toBe('2 of 2');
  await search.fill('1004');
  expect(await pidsAfter('Enter')).toEqual([1004]);
  await page.getByRole('button', { name: '1 failed' }).click();
  expect(await selectedPid()).toBe('1005');

  await tree.focus();
  expect(await pidsAfter('ArrowRight', 'ArrowUp', 'ArrowUp', 'ArrowDown', 'ArrowRight', 'Enter')).toEqual([
    1006, 1004, 1001, 1002, 1004, 1004,
  ]);
  expect(await page.locator('nav output').innerText()).toContain('5.850 s to 9.150 s');
});

test("on a narrow, dark page of a host, any process can be reached, and users' text stays text", async (context) => {
  const table = new MadeUpTable();
  for (let count = 0; count < 1000; count++) table.add(undefined, ['sleep', `${count}s`], -60);
  const name = '<img src=x>\u202e';
  const argv = [name, '</script><img src=x onerror=alert(1)>', 'a\u2066\x1b[2J\n'];
  table.add({ id: 99_999, pid: 77 }, argv, 1, 9, { name, user: '<b>\u202e', cpuSeconds: 4 });
  const options = { viewport: { width: 400, height: 800 }, colorScheme: 'dark' };
  const { page, tree, search, selected, pointAt } = await open(context, table, options);
  expect((await tree.boundingBox()).height).toBe(LANE_PIXELS);
  await page.mouse.click(...(await pointAt(5, 0)));
  expect(await selected.locator('code').innerText()).toBe(
    String.raw`$'<img src=x>\u202e' '</script><img src=x onerror=alert(1)>' $'a\u2066\x1b[2J\n'`,
  );
  expect(await page.locator('.processes').textContent()).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  expect(await page.locator('img, b').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(400);

  await search.fill('sleep 876s');
  await search.press('Enter');
  expect(await page.getByRole('checkbox', { name: 'Show 1,000 idle' }).isChecked()).toBe(true);
  await page.mouse.move(...(await pointAt(5, 9)));
  expect(await page.getByRole('tooltip').innerText()).toMatch(
    /sleep 876s.*1:00\.000 before the recording.*this page only.*still running/s,
  );
});

test("a run's page has its processes from the start, each under its parent", async (context) => {
  const file = scratchFile('run.html');
  const { code } = await isometer(['run', '--html', file, '--', 'sh', '-c', 'sleep 0.8; exit 3']).ended;
  expect(code).toBe(3);
  const { page, search, selected } = await openFile(context, file);
  expect(await page.locator('nav output').innerText()).toMatch(/^0\.000 s to/);
  await search.fill('program:sleep');
  await search.press('Enter');
  expect(await selected.locator('code').innerText()).toBe('sleep 0.8');
  await selected.getByRole('button', { name: 'Parent' }).click();
  expect(await selected.innerText()).toMatch(/sh -c 'sleep 0.8; exit 3'.*exit code 3/s);
});
