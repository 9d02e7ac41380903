// process-page.js PAGE.html: opens a page with processes in Chromium, zooms its tree in and out, and prints JSON.
// Each CPU figure is that of the page's main thread, which other load on the machine changes little.
import { existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

/** Each turn of the wheel is a factor of 1.4, so this goes from the whole to about a 4,000th of it. */
const TURNS = 25;
/** Where in the tree's width each series of zooms points. */
const AIMS = [0.2, 0.5, 0.8];

const [file] = process.argv.slice(2);
if (!file) throw new Error('usage: process-page.js PAGE.html');
const executablePath = process.env.PATH.split(delimiter)
  .flatMap((directory) =>
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(directory, name)),
  )
  .find((path) => existsSync(path));
if (!executablePath) throw new Error('there is no chromium on the PATH');

const round = (ms) => Math.round(ms * 10) / 10;

function spreadOf(times) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => round(sorted[Math.ceil(share * sorted.length) - 1]);
  return { median: at(0.5), p95: at(0.95), worst: at(1) };
}

/** Runs in the page. Turns the wheel once a frame, and gives the time from each frame to the next. */
async function turnWheel(surface, { aim, turns }) {
  const { left, top, width } = surface.getBoundingClientRect();
  const pointer = { clientX: left + aim * width, clientY: top + 5, ctrlKey: true, cancelable: true };
  const range = document.querySelector('nav output');
  const times = [];
  let last = await new Promise(requestAnimationFrame);
  let changes = 0;
  for (const deltaY of [...Array(turns).fill(-100), ...Array(turns).fill(100)]) {
    const before = range.textContent;
    surface.dispatchEvent(new WheelEvent('wheel', { ...pointer, deltaY }));
    const now = await new Promise(requestAnimationFrame);
    if (range.textContent !== before) changes++;
    times.push(now - last);
    last = now;
  }
  if (changes === 0) throw new Error('the wheel did not zoom');
  return times;
}

const browser = await chromium.launch({
  executablePath,
  args: ['--disable-gpu', '--disable-background-networking', '--disable-component-update'],
});
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const metric = async (wanted) =>
    (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === wanted).value;
  const painted = () =>
    page.evaluate(async () => {
      await new Promise(requestAnimationFrame);
      await new Promise(requestAnimationFrame);
      return performance.now();
    });
  const settled = () => page.waitForFunction(() => document.querySelector('.users[aria-busy="false"]'));
  async function cpuMsOf(work) {
    const before = await metric('TaskDuration');
    await work();
    return ((await metric('TaskDuration')) - before) * 1000;
  }

  await page.goto(pathToFileURL(file).href);
  await settled();
  const openMs = await painted();
  const openCpuMs = (await metric('TaskDuration')) * 1000;

  const surface = page.locator('.processes .surface');
  await surface.scrollIntoViewIfNeeded();
  const frames = [];
  let zoomCpuMs = 0;
  for (const aim of AIMS) {
    zoomCpuMs += await cpuMsOf(async () =>
      frames.push(...(await surface.evaluate(turnWheel, { aim, turns: TURNS }))),
    );
    await settled();
  }
  const searchCpuMs = await cpuMsOf(async () => {
    await page.locator('.processes [type=search]').fill('c 1');
    await painted();
  });
  const heading = await page.locator('.processes h2').first().textContent();
  await session.send('HeapProfiler.collectGarbage');
  if (errors.length > 0) throw errors[0];
  const result = {
    processes: Number(heading.replace(/\D/g, '')),
    pageBytes: statSync(file).size,
    heapBytes: await metric('JSHeapUsedSize'),
    openMs: round(openMs),
    openCpuMs: round(openCpuMs),
    frames: frames.length,
    frameMs: spreadOf(frames),
    meanFrameCpuMs: round(zoomCpuMs / frames.length),
    searchCpuMs: round(searchCpuMs),
  };
  console.log(JSON.stringify(result));
} finally {
  await browser.close();
}
