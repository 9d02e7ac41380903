import { expect, test } from 'vitest';
import { dragAcross, hasLightGrid, openPage, spoiltText } from '../support/browser.js';
import { need } from '../support/needs.js';
import { isometer } from '../support/node-process.js';
import { madeUpRecording, scratchFile, summaryOf, targetNote } from '../support/recordings.js';

const COLUMNS = [
  ['busy', 'seconds', 'counter'],
  ['level', 'bytes', 'gauge'],
];

async function pageOf(context, recording: string, ...flags: string[]) {
  const html = scratchFile('page.html');
  await isometer(['report', recording, '--html', html, ...flags]).ended;
  const page = await openPage(context, html);
  await page.locator('canvas').first().waitFor();
  return page;
}

/** The text of each cell of a chart's table, a row at a time, without the headings. */
const rowsOf = (page, name: string): Promise<string[][]> =>
  page
    .getByRole('region', { name, exact: true })
    .locator('tr:has(td)')
    .evaluateAll((rows) => rows.map(({ cells }) => [...cells].map(({ textContent }) => textContent)));

/** For each column of a chart's pixels, how high the first target's blue reaches, from 0 to 1. */
const skylineOf = (page, name: string): Promise<number[]> =>
  page.getByRole('region', { name }).evaluate(async (panel) => {
    await new Promise(requestAnimationFrame);
    const {
      offsetLeft,
      offsetTop,
      clientWidth: width,
      clientHeight: height,
    } = panel.querySelector('.u-over');
    const { data } = panel
      .querySelector('canvas')
      .getContext('2d')
      .getImageData(offsetLeft, offsetTop, width, height);
    return Array.from({ length: width }, (_, x) => {
      const isBlue = (y: number) => data[4 * (y * width + x) + 2] > data[4 * (y * width + x)] + 80;
      return 1 - (Array.from({ length: height }, (_, y) => y).find(isBlue) ?? height) / height;
    });
  });

test('an hour shows a 20 ms spike and a gap, and its charts zoom together', async (context) => {
  const rows = [];
  for (let tick = 0, busy = 0; tick <= 360_000; tick++) {
    busy += tick === 90_001 || tick === 90_002 ? 0.01 : 0.0005 + 0.0001 * (tick % 3);
    if (tick < 180_000 || tick > 186_000) rows.push([tick / 100, tick, 0, busy, 1000 + (tick % 7)]);
  }
  const page = await pageOf(context, madeUpRecording(COLUMNS, 0.01, [targetNote(0, 'web')], rows));
  const where = (skyline: number[], isIt) =>
    skyline.flatMap((height, x) => (isIt(height) ? [x / skyline.length] : []));
  const spike = where(await skylineOf(page, 'busy'), (height) => height > 0.9);
  expect([spike[0], spike.at(-1)]).toEqual([expect.closeTo(0.25), expect.closeTo(0.25)]);
  const gap = where(await skylineOf(page, 'level'), (height) => height === 0);
  expect(gap).toContainEqual(expect.closeTo(0.508));

  await dragAcross(page, page.locator('.u-over').first(), 0.49, 0.523);
  const zoomed = await skylineOf(page, 'level');
  expect(where(zoomed, (height) => height === 0).length / zoomed.length).toBeCloseTo(0.5, 1);
  // The readings of an hour are merged, so the figures of a part of it do not claim to be exact.
  expect((await rowsOf(page, 'level'))[0].slice(2, 5)).toEqual(['≈1003 B', '–', '≈1006 B']);
});

test("the spike of a quiet target among 200 can be found, and users' text stays text", async (context) => {
  const name = '</script><img src=x onerror=alert(1)>';
  const notes = Array.from({ length: 200 }, (_, id) => targetNote(id, id === 199 ? name : `/unit-${id}`));
  const rowOf = (tick: number, id: number) => [
    tick,
    tick,
    id,
    tick / (id + 2) + (id === 199 && tick >= 70 ? 0.9 : 0),
    100,
  ];
  const rows = Array.from({ length: 100 * 200 }, (_, row) => rowOf(Math.floor(row / 200), row % 200));
  const page = await pageOf(context, madeUpRecording(COLUMNS, 1, notes, rows));
  const busy = page.getByRole('region', { name: 'busy' });
  expect(await busy.innerText()).not.toContain(name);
  await busy
    .getByRole('row', { name: /highest of the other 195.*90\.5%/ })
    .getByRole('button')
    .click();
  expect(await busy.innerText()).toContain(name);
  await page.getByRole('searchbox').fill('unit-19');
  expect(await page.getByRole('checkbox').count()).toBe(10);
});

const MIB = 2 ** 20;
const nameOf = (id: number) =>
  `/kubepods.slice/kubepods-burstable.slice/cri-containerd-${`${id}`.padStart(64, 'f')}.scope`;

/**
 * 100 s of 20 targets. Target n is busy n% of the time and holds 1000 - 10n MiB. From 40 s to 50 s, target 0 is
 * busy 90% of the time and target 19 holds 2 GiB.
 */
function twentyTargets(): string {
  const columns = [
    ['cpu.userSeconds', 'seconds', 'counter'],
    ['cpu.systemSeconds', 'seconds', 'counter'],
    ['memory.currentBytes', 'bytes', 'gauge'],
    ['io.readBytes', 'bytes', 'counter'],
  ];
  const ids = Array.from({ length: 20 }, (_, id) => id);
  const rows = Array.from({ length: 101 }, (_, second) =>
    ids.map((id) => {
      const cpu = id === 0 ? 0.9 * Math.min(Math.max(second - 40, 0), 10) : (second * id) / 100;
      const memory = id === 19 && second >= 40 && second < 50 ? 2048 : 1000 - 10 * id;
      return [second, second, id, cpu, 0, memory * MIB, second * 1023.9 * MIB];
    }),
  );
  const notes = ids.map((id) => targetNote(id, nameOf(id)));
  return madeUpRecording(columns, 1, notes, rows.flat());
}

const MEMORY = 'Memory with page cache';
const namesOf = async (page, chart: string) => (await rowsOf(page, chart)).map(([name]) => name);
const rangeOf = async (page) =>
  (await page.locator('nav output').innerText())
    .match(/[\d.]+/g)
    .slice(0, 2)
    .map(Number);

test('each chart has its own five, a title in words, and whole names and values down to 400 px', async (context) => {
  const page = await pageOf(context, twentyTargets());
  expect(await page.locator('.panel h2').allInnerTexts()).toEqual([
    'CPU (% of one core)',
    `${MEMORY} (bytes)`,
    'Read from storage (bytes per second)',
    'CPU in user mode (% of one core)',
  ]);
  const rest = 'highest of the other 15';
  expect(await namesOf(page, 'CPU')).toEqual([...[19, 18, 17, 16, 15].map(nameOf), rest]);
  expect(await namesOf(page, MEMORY)).toEqual([...[19, 0, 1, 2, 3].map(nameOf), rest]);

  await page.getByRole('checkbox', { name: nameOf(7) }).check();
  for (const chart of ['CPU', MEMORY])
    expect(await namesOf(page, chart)).toEqual([nameOf(7), 'highest of the other 19']);
  await page.getByRole('button', { name: 'Untick all' }).click();

  await page.getByRole('slider').first().press('End');
  for (const width of [1400, 1101, 960, 720, 500, 400]) {
    await page.setViewportSize({ width, height: 900 });
    const widthOfPage = () => page.evaluate(() => document.documentElement.scrollWidth);
    await expect.poll(widthOfPage).toBe(width);
    expect(await spoiltText(page), `at ${width} px`).toEqual([]);
  }
});

test('the figures and the five follow the view, which the address keeps', async (context) => {
  const page = await pageOf(context, twentyTargets());
  expect((await rowsOf(page, MEMORY))[0].slice(2)).toEqual(['933.8 MiB', '2.0 GiB', '2.0 GiB', '40.000 s']);
  await dragAcross(page, page.getByRole('slider').first(), 0.2, 0.45);
  const range = await rangeOf(page);
  expect(range).toEqual([expect.closeTo(20, 0), expect.closeTo(45, 0)]);
  await page.waitForURL(/#from=[\d.]+&to=[\d.]+$/);
  await page.reload();
  expect(await rangeOf(page)).toEqual(range);

  const goTo = async (hash: string, text: string) => {
    await page.evaluate((hash) => Object.assign(location, { hash }), hash);
    await page.locator('nav output').getByText(text).waitFor();
  };
  await goTo('from=25&to=45', '25.000 s to 45.000 s');
  const [first] = await rowsOf(page, 'CPU');
  expect(first.toSpliced(1, 1)).toEqual([nameOf(0), '22.5%', '90.0%', '90.0%', '40.000 s']);
  expect(await page.locator('aside label').first().textContent()).toBe(`${nameOf(0)}22.5%`);
  // What begins where the view ends is not in it.
  await goTo('from=10&to=40', '10.000 s to 40.000 s');
  expect((await rowsOf(page, MEMORY))[0].toSpliced(1, 1)).toEqual([
    nameOf(0),
    ...Array(3).fill('1000.0 MiB'),
    '10.000 s',
  ]);
  await goTo('from=x&to=-5', '0.000 s to 1:40.000');
});

test('the keyboard reads values, and the charts follow the window and its colours', async (context) => {
  const rows = Array.from({ length: 201 }, (_, tick) => [tick, tick, 0, 0, tick % 2 ? 1 : 1000 - tick]);
  const page = await pageOf(context, madeUpRecording(COLUMNS, 1, [targetNote(0, 'web')], rows));
  const readout = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
    return page.locator('.readout').allInnerTexts();
  };
  await page.getByRole('button', { name: 'Later' }).focus();
  expect(await readout('Tab', 'Tab', 'ArrowRight')).toEqual(['at 0.500 s', '1000 B']);
  expect(await readout('Shift+ArrowRight', 'ArrowLeft')).toEqual(['at 9.500 s', '1 B']);
  expect(await page.getByRole('slider').getAttribute('aria-valuetext')).toBe('at 9.500 s, web 1 B');
  expect(await readout('+', '+', ...Array(5).fill('Shift+ArrowRight'), 'ArrowRight')).toEqual([
    'at 1:00.500',
    '940 B',
  ]);
  expect((await rangeOf(page))[0]).toBeGreaterThan(30);
  await readout('0');

  // A plot of some 50 pixels has several readings in each, so the low ones are hidden until it is wider.
  await page.setViewportSize({ width: 190, height: 900 });
  await page.waitForURL(({ hash }) => hash === '');
  await page.reload();
  const hasDips = async () =>
    (await skylineOf(page, 'level')).some(
      (height, x, { length }) => height < 0.2 && Math.abs(x / length - 0.5) < 0.4,
    );
  expect(await hasDips()).toBe(false);
  await page.setViewportSize({ width: 1400, height: 900 });
  await expect.poll(hasDips, { timeout: 20_000 }).toBe(true);

  expect(await hasLightGrid(page)).toBe(true);
  await page.emulateMedia({ colorScheme: 'dark' });
  await expect.poll(() => hasLightGrid(page), { timeout: 20_000 }).toBe(false);
});

test('a page has the clock of the machine that made it, wherever it is opened', async (context) => {
  const html = scratchFile('page.html');
  const env = { ...process.env, TZ: 'America/St_Johns' };
  await isometer(['report', twentyTargets(), '--html', html], { env }).ended;
  const page = await openPage(context, html, { timezoneId: 'Asia/Tokyo' });
  const peak = page.getByRole('region', { name: MEMORY }).getByRole('button').first();
  expect(await peak.getAttribute('title')).toBe('Zoom to 2025-12-31 20:30:40.000 UTC-03:30');
  expect(await page.locator('header').innerText()).toContain('from 2025-12-31 20:30:00 UTC-03:30');
  await page.getByRole('slider').first().press('End');
  expect(await page.locator('nav time').innerText()).toBe('at 2025-12-31 20:31:40.000 UTC-03:30');
});

test("a run's page opens with how it ended, and has the peak that its readings missed", async (context) => {
  const [html, recording] = ['page.html', 'run.arrows'].map(scratchFile);
  const flags = ['--html', html, '--record', recording, '--interval', '1h'];
  const command = [process.execPath, '-e', 'Buffer.alloc(200 << 20, 1); process.exit(3)'];
  const { stderr } = await isometer(['run', ...flags, '--', ...command]).ended;
  const [wall, peak] = [/wall time +(\S+ m?s)/, /peak resident +(\S+ MiB)/].map((one) => one.exec(stderr)[1]);
  expect(Number.parseFloat(peak)).toBeGreaterThan(200);
  const page = await openPage(context, html);
  const outcome = await page.getByRole('region', { name: 'How the run ended' }).innerText();
  expect(outcome).toMatch(/^exit 3\n/);
  for (const total of [`wall time\n${wall}`, `peak resident\n${peak}`]) expect(outcome).toContain(total);
  expect((await rowsOf(page, 'Resident memory'))[0].slice(4)).toEqual([peak, 'unknown']);

  // Nobody knows whether the peak was within a part of the run.
  const isOnlyNoted = async (page) => {
    expect((await rowsOf(page, 'Resident memory'))[0]).not.toContain(peak);
    await page.getByText(`The peak of the whole run, ${peak}`).waitFor();
  };
  await page.getByRole('button', { name: 'Zoom in' }).click();
  await isOnlyNoted(page);
  const { fromSeconds } = await summaryOf(recording);
  await isOnlyNoted(await pageOf(context, recording, '--to', `${fromSeconds + 0.02}s`));
});

test('the page of a run that was killed for memory says so once', async (context) => {
  need(context, 'cgroup:memory');
  const recording = scratchFile('run.arrows');
  const command = [process.execPath, '-e', 'Buffer.alloc(400 << 20, 1)'];
  await isometer(['run', '--record', recording, '--memory', '64M', '--', ...command]).ended;
  const page = await pageOf(context, recording);
  expect(await page.locator('.failure h2').innerText()).toBe('killed by SIGKILL (limit reached: memory)');
  expect(await page.getByText('Memory limit exceeded: limit 64.0 MiB').count()).toBe(1);
});
