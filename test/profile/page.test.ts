import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { fromBytes } from '../../lib/export/profile-columns.js';
import { packProfile } from '../../lib/export/profile-data.js';
import { dragAcross, openPage } from '../support/browser.js';
import { need } from '../support/needs.js';
import { isometer } from '../support/node-process.js';
import { MadeUpTable, pageOf } from '../support/process-tables.js';
import { projectRoot } from '../support/programs.js';
import { scratchFile } from '../support/recordings.js';
import { MAIN, METHOD, profileOf, SERVER, script } from './page-profiles.js';

function open(context, parts, extras = {}, options = {}) {
  const file = scratchFile('page.html');
  writeFileSync(file, pageOf(10, parts, extras));
  return openFile(context, file, options);
}

async function openFile(context, file: string, options = {}) {
  const page = await openPage(context, file, options);
  const panel = page.getByRole('region', { name: 'Profile' });
  const graph = panel.getByRole('application', { name: 'Flame graph' });
  await graph.waitFor();
  return {
    page,
    panel,
    graph,
    search: panel.getByRole('searchbox'),
    strips: page.getByRole('region', { name: 'Threads' }).locator('.strips button'),
    amount: () => panel.getByLabel('Selected samples').textContent(),
    matched: () => panel.getByLabel('Matched share').textContent(),
    caveats: () => panel.getByRole('note').textContent(),
    box: (name: string) => graph.locator(`g[name="${name}"] rect`),
    /** The name of each frame that is drawn, and its width as a percentage of the graph's. */
    widths: () =>
      graph.locator('g').evaluateAll((groups) => {
        const widthOf = (node) => node.getAttribute('width');
        const percentOf = (group) => (100 * widthOf(group)) / widthOf(group.parentNode);
        return groups.map((group) => `${group.getAttribute('name')} ${percentOf(group).toFixed(1)}`);
      }),
    /** Each row's function, its shares, and the changes in them. */
    rows: () =>
      panel
        .locator('tbody tr')
        .evaluateAll((rows) =>
          rows.map((row) =>
            [...row.cells].map((cell) => (cell.querySelector('bdi, .share') ?? cell).textContent).join(' '),
          ),
        ),
  };
}

const SPIKE = {
  fromSeconds: 4,
  toSeconds: 5,
  what: 'CPU rose from 4% to 100%',
  process: { pid: 100, name: 'server' },
  thread: { tid: 100, name: 'server' },
  function: script('render'),
};

test('a range gives its graph, its table, a search and a comparison, with exact shares', async (context) => {
  const { page, panel, graph, search, amount, matched, caveats, box, widths, rows } = await open(context, {
    stacks: profileOf(SERVER, { lost: 3 }),
  });
  expect(await amount()).toBe('4.000 s of CPU time in 400 samples');
  expect((await widths()).slice(0, 3)).toEqual(['all 100.0', 'client 22.5', 'server 77.5']);
  // Two programs have this stack, and neither gets the other's samples.
  expect((await widths()).filter((text) => /^main/.test(text))).toEqual(['main 12.5', 'main 50.0']);
  expect(await caveats()).toBe(
    '7.5% of stacks are broken. 2.5% of stacks are cut short. The recording lost 3 samples.',
  );

  await dragAcross(page, page.locator('.u-over'), 0.35, 0.55);
  expect(await amount()).toBe('1.000 s of CPU time in 100 samples');
  expect(await caveats()).toMatch(/^With only 100 samples, a share can be off by 10 points. The rec/);
  expect((await widths()).join()).toBe(
    'all 100.0,server 100.0,main 100.0,handle 100.0,parse 10.0,render 90.0,walk 10.0,walk 30.0,clear_page 10.0,walk 30.0,walk 30.0',
  );
  await box('render').hover();
  expect((await panel.getByRole('tooltip').innerText()).split('\n')).toEqual([
    'render',
    'JavaScript · /srv/app.js:7',
    'Total: 900.0 ms of CPU time, 90.0%',
    'Self: 600.0 ms of CPU time, 60.0%',
  ]);
  const fillOf = (name: string) =>
    box(name)
      .first()
      .evaluate((node) => getComputedStyle(node).fill);
  expect(new Set(await Promise.all(['server', 'main', 'render', 'clear_page'].map(fillOf))).size).toBe(4);

  // Recursion counts once, in the table, among the callers and in a search.
  expect((await rows()).slice(0, 3)).toEqual([
    'render 60.0% 90.0%',
    'walk 30.0% 40.0%',
    'clear_page 10.0% 10.0%',
  ]);
  await panel.getByRole('button', { name: 'Callers of walk' }).click();
  expect((await rows()).slice(2, 5)).toEqual(['walk 30.0% 30.0%', 'render 0.0% 30.0%', 'parse 0.0% 10.0%']);
  await page.keyboard.press('Enter');
  await panel.getByRole('button', { name: 'total', exact: true }).click();
  expect((await rows()).slice(2, 4)).toEqual(['render 60.0% 90.0%', 'walk 30.0% 40.0%']);
  await search.fill('WAL');
  expect([await matched(), await rows()]).toEqual(['Matched 40.0%', ['walk 30.0% 40.0%']]);
  expect(await graph.locator('.match').count()).toBe(4);
  await search.fill('w.lk(');
  expect(await matched()).toBe('Matched 0.0%');
  await search.fill('');

  // Of the other 300 samples, 150 are in parse and 150 in hash.
  await panel.getByRole('checkbox', { name: 'Compare with the rest' }).check();
  await panel.getByRole('button', { name: 'Δ total' }).click();
  expect((await rows())[0]).toBe('render 60.0% 90.0% +60.0 +90.0');
  expect(await rows()).toContain('parse 0.0% 10.0% −50.0 −40.0');
  expect((await rows()).at(-1)).toBe('hash 0.0% 0.0% −50.0 −50.0');
  const rednessOf = async (name: string) => {
    const [red, , blue] = (await fillOf(name)).match(/[\d.]+/g);
    return red - blue;
  };
  expect(await rednessOf('render')).toBeGreaterThan(await rednessOf('walk'));
  expect(await rednessOf('render')).toBeGreaterThan(0.3);
  expect(await rednessOf('parse')).toBeLessThan(-0.2);

  await box('parse').click();
  expect((await widths()).slice(3)).toEqual([
    'handle 100.0',
    'parse 100.0',
    'walk 100.0',
    'clear_page 100.0',
  ]);
  for (const key of ['Escape', 'ArrowUp', 'ArrowUp', 'ArrowUp', 'ArrowUp']) await graph.press(key);
  expect(await panel.getByRole('tooltip').innerText()).toMatch(/^render\n.*so \+90.0 points here$/s);
  for (const key of ['ArrowLeft', 'Enter']) await graph.press(key);
  expect(await widths()).toContain('parse 100.0');
});

test('a thread, a process or a spike is selected, and the address keeps that', async (context) => {
  const table = new MadeUpTable();
  // The client's pid passes to another process at 9 s.
  table.add(undefined, ['client'], 8, 8.999, { pid: 200, cpuSeconds: 0.5 });
  table.add(undefined, ['client', 'again'], 9, 10, { pid: 200, cpuSeconds: 0.4 });
  const processes = { ...table, fromSeconds: 0, toSeconds: 10 };
  const { page, panel, strips, amount, matched, widths } = await open(
    context,
    { stacks: profileOf(SERVER), processes },
    { spikes: [SPIKE] },
  );
  expect(await strips.allTextContents()).toEqual([
    '2.000 s server (100) main thread',
    '1.100 s server (100) pool (101)',
    '900.0 ms client (200) main thread',
  ]);
  const axis = await page.locator('.u-over').boundingBox();
  const isInkedAt = (strip: number, seconds: number) =>
    strips
      .nth(strip)
      .locator('canvas')
      .evaluate(
        (canvas, x) => {
          const { left, width } = canvas.getBoundingClientRect();
          return (
            canvas.getContext('2d').getImageData(((x - left) / width) * canvas.width, 2, 1, 1).data[3] > 0
          );
        },
        axis.x + (axis.width * seconds) / 10,
      );
  const inkOf = (strip: number) =>
    Promise.all([3.95, 4.05, 4.95, 5.05, 7.5].map((at) => isInkedAt(strip, at)));
  expect(await inkOf(0)).toEqual([false, true, true, false, false]);
  expect(await inkOf(1)).toEqual([false, false, false, false, true]);

  await strips.nth(1).click({ force: true });
  expect(await widths()).toEqual(['all 100.0', 'server 100.0', 'start_thread 100.0', 'hash 100.0']);
  await panel.getByRole('button', { name: 'pool (101)' }).click();
  expect(await amount()).toBe('3.100 s of CPU time in 310 samples');
  await strips.nth(2).press('Enter');
  expect(await amount()).toBe('900.0 ms of CPU time in 90 samples');

  const users = page.getByRole('region', { name: 'Who used the range' });
  await users.getByRole('button', { name: 'client', exact: true }).click();
  expect(await amount()).toBe('500.0 ms of CPU time in 50 samples');
  await users.getByRole('button', { name: 'client again' }).click();
  expect(await amount()).toBe('400.0 ms of CPU time in 40 samples');

  const mark = page.locator('.u-over .spike-marks div');
  const { x, width } = await mark.boundingBox();
  expect((x - axis.x) / axis.width).toBeCloseTo(0.4);
  expect(width / axis.width).toBeCloseTo(0.1);
  await mark.click();
  expect([await amount(), await matched()]).toEqual(['1.000 s of CPU time in 100 samples', 'render 90.0%']);
  expect(await page.getByRole('region', { name: 'Selected process' }).textContent()).toBe('');
  await page.waitForURL(({ hash }) =>
    ['from=4', 'tid=100', 'function='].every((part) => hash.includes(part)),
  );
  await page.reload();
  expect([await amount(), await matched()]).toEqual(['1.000 s of CPU time in 100 samples', 'render 90.0%']);
  expect(await strips.first().getAttribute('aria-pressed')).toBe('true');

  await page.evaluate(() => Object.assign(location, { hash: 'from=5.5&to=6.5&function=1e9&pid=x' }).hash);
  await expect.poll(amount, { timeout: 30_000 }).toBe('no samples');
  await page.getByRole('region', { name: 'Spikes' }).getByRole('button').press('Enter');
  expect(await matched()).toBe('render 90.0%');
});

test('names stay text, events are counts, and a narrow window holds it all', async (context) => {
  const markup = '</script><img src=x onerror=alert(1)>"\'';
  const thread = { ...MAIN, tid: 101, process: markup, name: markup };
  const frame = { name: `${markup}\u202e\n${'x'.repeat(1e5)}`, kind: 'jit', file: markup };
  const method = { ...METHOD, event: 'page-faults', unit: 'count', unavailable: { kernel: markup } };
  const runs = [
    [thread, ['__proto__', frame], 4, 300],
    [MAIN, ['void a::b::Marker<a::Heap<int>>::visit(a::b::Object const&)'], 6, 100],
    [thread, new Array(4000).fill('constructor'), 8, 100],
  ];
  const spike = { ...SPIKE, what: markup, process: { pid: 100, name: markup }, thread, function: frame };
  const { page, panel, graph, amount, matched, caveats, rows, widths } = await open(
    context,
    { stacks: profileOf(runs, { method }, 7) },
    { spikes: [spike] },
    { viewport: { width: 380, height: 800 }, colorScheme: 'dark' },
  );
  expect(await amount()).toBe('3,500 page-faults in 500 samples');
  expect(await widths()).toContain('visit(…) 20.0');
  expect(await caveats()).toBe(`Kernel mode was not sampled: ${markup}.`);
  await page.getByRole('region', { name: 'Spikes' }).getByRole('button').click();
  const shown = `${markup}\\u202e\\nxxx`;
  expect(await matched()).toMatch(/x… 100.0%$/);
  await graph.locator('.match').getByText(shown).waitFor();
  await graph.locator('.match rect').hover();
  expect(await panel.getByRole('tooltip').innerText()).toContain(
    `JIT · ${markup}\nTotal: 707 page-faults, 100.0%`,
  );
  await panel.getByRole('combobox').selectOption('Table');
  expect((await rows())[0]).toContain(shown);
  expect(await panel.getByRole('table').isVisible()).toBe(true);
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(380);
  expect(await panel.evaluate((node) => node.scrollWidth)).toBeLessThanOrEqual(380);
});

test('a page without a profile has none of its code, and one with no samples can be made', () => {
  expect(pageOf(10, {})).not.toContain('d3-flame-graph');
  expect(pageOf(10, { stacks: profileOf([]) })).toMatch(/d3-flame-graph.*Apache License/);
});

test('beyond a million samples they are merged in time, and no weight is lost or moved far', () => {
  const length = 1_200_000;
  const profile = {
    ...profileOf([[MAIN, ['main', 'work'], 0, 1]]),
    seconds: Float64Array.from({ length }, (_, sample) => 5 + sample / 1000),
    // The first quarter is in `main`.
    sampleStacks: new Int32Array(length).fill(1, length / 4),
    sampleThreads: new Int32Array(length),
    weights: new Float64Array(length).fill(2 ** 31),
  };
  const data = packProfile(profile);
  expect(data.mergedSeconds).toBe(0.05);
  const { seconds, sampleStacks, weights, counts } = fromBytes(
    inflateSync(Buffer.from(data.columns, 'base64')),
    data,
  );
  const sumOf = (column, stack: number) =>
    column.reduce((sum, value, sample) => sum + (sampleStacks[sample] === stack ? value : 0), 0);
  expect([sumOf(counts, 0), sumOf(counts, 1)]).toEqual([300_000, 900_000]);
  expect([sumOf(weights, 0), sumOf(weights, 1)]).toEqual([300_000 * 2 ** 31, 900_000 * 2 ** 31]);
  expect(seconds.length).toBeLessThan(24_010);
  expect(Math.abs(seconds[sampleStacks.indexOf(1)] - 305)).toBeLessThan(0.03);
});

test("a drag over a Node server's stall finds the function, and one over a pool's job another thread", async (context) => {
  need(context, 'perf', 'chromium');
  const file = scratchFile('page.html');
  const server = [process.execPath, join(projectRoot, 'test/workloads/stalling-server.mjs')];
  const { code, stdout, stderr } = await isometer(['run', '--profile', '--html', file, '--', ...server])
    .ended;
  expect(code, stderr).toBe(0);
  const { page, graph, strips, amount, rows } = await openFile(context, file);
  const { startedAt, fromSeconds, toSeconds } = JSON.parse(await page.locator('#data').textContent());
  const shareAt = (time: string) =>
    ((Date.parse(time) - Date.parse(startedAt)) / 1000 - fromSeconds) / (toSeconds - fromSeconds);
  const chart = page.locator('.panel .u-over').first();
  // The server says when each burst began and ended.
  async function dragOver(burst: string) {
    const { time, end } = JSON.parse(stdout.split('\n').find((line) => line.includes(burst)));
    await page.getByRole('button', { name: 'Show all' }).click();
    await dragAcross(page, chart, shareAt(time) - 0.005, shareAt(end) + 0.005);
  }

  await dragOver('blocking function');
  expect(await chart.getAttribute('aria-label')).toMatch(/^CPU/);
  const [name, , total] = (await rows())[0].split(' ');
  expect(name).toBe('renderReport');
  expect(Number.parseFloat(total)).toBeGreaterThan(70);
  expect(Number.parseFloat(await amount())).toBeGreaterThan(140);
  expect(await strips.first().textContent()).toMatch(/main thread$/);
  // The chart and the function are both in sight, with no scrolling.
  const [above, within] = [await chart.boundingBox(), await graph.boundingBox()];
  const boxes = await graph
    .locator('g[name="renderReport"]')
    .evaluateAll((groups) => groups.map((group) => group.getBoundingClientRect().toJSON()));
  const [widest] = boxes.sort((a, b) => b.width - a.width);
  const y = widest.y + widest.height / 2;
  expect(above.y + above.height).toBeLessThan(within.y);
  expect(y).toBeGreaterThanOrEqual(within.y);
  expect(y).toBeLessThan(within.y + within.height);

  await dragOver('thread-pool job');
  expect(await strips.first().textContent()).not.toMatch(/main thread$/);
  expect((await rows()).join()).not.toContain('renderReport');
});
