import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dragAcross, openPage, spoiltText } from '../support/browser.js';
import { need } from '../support/needs.js';
import { isometer } from '../support/node-process.js';
import { madeUpRecording, scratchFile, targetNote } from '../support/recordings.js';

const START_MS = Date.parse('2026-01-01T00:00:00Z');
const MARKUP = '</script><img src=x onerror=alert(1)>';

/** How far across the plot, from 0 to 1, are the coloured pixels of its top third. */
const highPixelsOf = (panel): Promise<number[]> =>
  panel.evaluate(async (panel) => {
    await new Promise(requestAnimationFrame);
    const { offsetLeft, offsetTop, clientWidth, clientHeight } = panel.querySelector('.u-over');
    const { data } = panel
      .querySelector('canvas')
      .getContext('2d')
      .getImageData(offsetLeft, offsetTop, clientWidth, Math.round(clientHeight / 3));
    return Array.from({ length: data.length / 4 }, (_, at) => at)
      .filter((at) => data[4 * at] > data[4 * at + 1] + 80)
      .map((at) => (at % clientWidth) / clientWidth);
  });

test("a user's events share the charts' axis, and one slow request among many stays in sight", async (context) => {
  need(context, 'chromium');
  const readings = Array.from({ length: 101 }, (_, tick) => [tick, tick, 0, 1000 + tick]);
  const recording = madeUpRecording([['level', 'bytes', 'gauge']], 1, [targetNote(0, 'web')], readings);
  const [latencies, deploys, html] = ['latencies.jsonl', 'deploys.csv', 'page.html'].map(scratchFile);
  const request = (at: number) =>
    `{"time":${START_MS + at * 0.8},"ms":${at === 75_000 ? 950.5 : 5 + (at % 9)}}\n`;
  writeFileSync(latencies, Array.from({ length: 125_000 }, (_, at) => request(at)).join(''));
  const checks = Array.from(
    { length: 500 },
    (_, at) => `${START_MS + at * 200},${at % 2 ? 'ping' : `job ${at % 50}`}\n`,
  );
  writeFileSync(deploys, `time,event\n${checks.join('')}${START_MS + 60_000},${MARKUP}\n`);
  const report = isometer([
    'report',
    recording,
    '--html',
    html,
    '--overlay',
    latencies,
    '--overlay',
    deploys,
  ]);
  expect(await report.ended).toMatchObject({ code: 0, stderr: '' });

  const page = await openPage(context, html);
  const [level, series, labels] = ['level', 'ms of latencies.jsonl', 'Labels of deploys.csv'].map((name) =>
    page.getByRole('region', { name, exact: true }),
  );
  const plotOf = (panel) => panel.locator('.u-over');
  const cells = () => series.locator('td').allTextContents();
  await labels.getByText(MARKUP).waitFor();
  const { x, width } = await plotOf(level).boundingBox();
  for (const panel of [series, labels]) expect(await plotOf(panel).boundingBox()).toMatchObject({ x, width });
  // The values add up to 1,125,938.5.
  expect((await cells()).slice(2)).toEqual(['125,000', '9.00751', '13', '950.5', '1:00.000']);
  expect(await page.locator('body').innerText()).toContain('the lowest and the highest of each 2 ms');
  const expectSpikeAt = async (share: number) => {
    const pixels = await highPixelsOf(series);
    expect([Math.min(...pixels), Math.max(...pixels)]).toEqual([
      expect.closeTo(share),
      expect.closeTo(share),
    ]);
  };
  await expectSpikeAt(0.6);

  const flags = await labels
    .locator('.overlay-flags span')
    .evaluateAll((nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON()));
  const meet = (a, b) => a !== b && a.top === b.top && a.left < b.right && b.left < a.right;
  expect(await labels.getByText('ping').count()).toBeLessThan(2);
  expect(flags.length).toBeGreaterThan(10);
  expect(flags.filter((a) => flags.some((b) => meet(a, b)))).toEqual([]);

  await plotOf(level).hover({ position: { x: width * 0.6, y: 20 } });
  expect((await cells())[1]).toBe('950.5');
  expect(await labels.locator('.overlay-readout').innerText()).toContain(MARKUP);
  expect(await spoiltText(page)).toEqual([]);

  await dragAcross(page, plotOf(series), 0.55, 0.75);
  await expectSpikeAt(0.25);
  expect(await page.locator('nav output').innerText()).toMatch(/^5[45]\.\d+ s to 1:1[45]\./);
  // A part of a thinned series does not claim to have figures that it cannot know.
  expect((await cells()).slice(2, 6)).toEqual(['–', '–', '–', '≈950.5']);
});
