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

export const openPage = (context, file: string) => openUrl(context, pathToFileURL(file).href);

/** Opens it in headless Chromium. The test fails if it logs an error, opens a dialog, or loads any but `expected`. */
export async function openUrl(context, url: string, expected: string[] = []) {
  need(context, 'chromium');
  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
  const problems: string[] = [];
  onTestFinished(async () => {
    await browser.close();
    expect(problems).toEqual([]);
  });

  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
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
