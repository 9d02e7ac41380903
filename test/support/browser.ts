import { pathToFileURL } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { findChromium } from './capabilities.js';
import { need } from './needs.js';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

export const openPage = (context, file: string, options = {}) =>
  openUrl(context, pathToFileURL(file).href, [], options);

/** Opens it in headless Chromium. The test fails if it logs an error, opens a dialog, or loads any but `expected`. */
export async function openUrl(context, url: string, expected: string[] = [], options = {}) {
  need(context, 'chromium');
  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
  const problems: string[] = [];
  onTestFinished(async () => {
    await browser.close();
    expect(problems).toEqual([]);
  });

  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on(
    'request',
    (request) => ![url, ...expected].includes(request.url()) && problems.push(request.url()),
  );
  page.on('dialog', (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  await page.goto(url);
  return page;
}

/** Drags between two shares of an element's width, and slips 10 px below it on the way. */
export async function dragAcross(page, locator, from: number, to: number) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.move(x + width * from, y + height - 20);
  await page.mouse.down();
  await page.mouse.move(x + (width * (from + to)) / 2, y + height - 2, { steps: 3 });
  await page.mouse.move(x + width * to, y + height + 10, { steps: 3 });
  await page.mouse.up();
}

/** Whether any canvas has a pixel in the colour that the light page gives to grid lines. */
export const hasLightGrid = (page): Promise<boolean> =>
  page.locator('canvas').evaluateAll((canvases) =>
    canvases.some((canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      return new Uint32Array(data.buffer).includes(0xffeee9e6);
    }),
  );

/** The text of each name and figure that is cut short, is outside the window, or is printed over another. */
export const spoiltText = (page): Promise<string[]> =>
  page.locator('.panel :is(th, td), aside label > span, nav > :not(select), dt, dd').evaluateAll((nodes) => {
    const boxes = nodes
      .filter((node) => node.textContent && node.checkVisibility())
      .map((node) => {
        const range = document.createRange();
        range.selectNodeContents(node);
        return { node, ink: range.getBoundingClientRect(), box: node.getBoundingClientRect() };
      });
    const isCut = (node) => node.clientWidth > 0 && node.scrollWidth > node.clientWidth + 1;
    const meet = (a, b, from: string, to: string) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 2;
    return boxes
      .filter(
        ({ node, ink, box }) =>
          [node, ...node.querySelectorAll('*')].some(isCut) ||
          ink.left < Math.max(box.left - 1, 0) ||
          ink.right > Math.min(box.right + 1, innerWidth) ||
          boxes.some(
            (other) =>
              other.node !== node &&
              other.node.parentNode === node.parentNode &&
              meet(ink, other.ink, 'left', 'right') &&
              meet(ink, other.ink, 'top', 'bottom'),
          ),
      )
      .map(({ node }) => node.textContent);
  });
