import { expect, test } from 'vitest';
import { openPage } from '../support/browser.js';
import { isometer } from '../support/node-process.js';
import { madeUpRecording, scratchFile, targetNote } from '../support/recordings.js';

const COLUMNS = [
  ['busy', 'seconds', 'counter'],
  ['level', 'bytes', 'gauge'],
];

async function pageOf(context, recording: string) {
  const html = scratchFile('page.html');
  await isometer(['report', recording, '--html', html]).ended;
  const page = await openPage(context, html);
  await page.locator('canvas').first().waitFor();
  return page;
}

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

  const { x, y, width } = await page.locator('.u-over').first().boundingBox();
  await page.mouse.move(x + width * 0.49, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.523, y + 20, { steps: 3 });
  await page.mouse.up();
  const zoomed = await skylineOf(page, 'level');
  expect(where(zoomed, (height) => height === 0).length / zoomed.length).toBeCloseTo(0.5, 1);
});

test("the spike of a quiet target among 200 can be found, and users' text stays text", async (context) => {
  const name = '</script><img src=x onerror=alert(1)>';
  const notes = Array.from({ length: 200 }, (_, id) => targetNote(id, id === 199 ? name : `/unit-${id}`));
  const rowOf = (tick: number, id: number) => [
    tick,
    tick,
    id,
    tick / (id + 2),
    id === 199 && tick === 70 ? 2048 : 100,
  ];
  const rows = Array.from({ length: 100 * 200 }, (_, row) => rowOf(Math.floor(row / 200), row % 200));
  const page = await pageOf(context, madeUpRecording(COLUMNS, 1, notes, rows));
  const level = page.getByRole('region', { name: 'level' });
  await level
    .getByRole('row', { name: /highest of the other 195.*2\.0 KiB/ })
    .getByRole('button')
    .click();
  expect(await level.innerText()).toContain(name);
  await page.getByRole('searchbox').fill('unit-19');
  expect(await page.getByRole('checkbox').count()).toBe(10);
});
