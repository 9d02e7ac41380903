import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { renderPage } from '../../lib/export/page.js';
import { openUrl } from '../support/browser.js';

test('each live chart has its own five until some are ticked, and the clock is named', async (context) => {
  // Job n is busy n% of the time, and holds 100 - n MiB. Only one has its reads counted.
  const hello = { schemaVersion: 1, hostname: 'host', cpus: 2, memoryBytes: 2 ** 30, intervalSeconds: 1 };
  const samples = [1, 2, 3].flatMap((tick) =>
    Array.from({ length: 10 }, (_, n) => ({
      id: `/${n}`,
      name: `job${n}`,
      tick,
      timestamp: tick * 1000,
      cpuSeconds: (tick * n) / 100,
      memoryBytes: (100 - n) * 2 ** 20,
      readBytes: n === 8 ? 0 : undefined,
    })),
  );
  const server = createServer(({ url }, response) => {
    response.setHeader('content-type', url === '/' ? 'text/html' : 'text/event-stream');
    if (url === '/') return response.end(renderPage({ name: 'live', title: '', data: null, isServed: true }));
    for (const [event, data] of Object.entries({ hello, samples }))
      response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const page = await openUrl(context, url, [`${url}samples?history=600s`], { timezoneId: 'Asia/Kolkata' });

  const namesOf = (name: string) => page.getByRole('region', { name }).locator('.name').allInnerTexts();
  await page.getByRole('region', { name: 'Memory' }).waitFor();
  expect(await namesOf('CPU')).toEqual(['job9', 'job8', 'job7', 'job6', 'job5']);
  expect(await namesOf('Memory')).toEqual(['job0', 'job1', 'job2', 'job3', 'job4']);
  expect(await namesOf('Read from storage')).toEqual(['job8']);
  await page.getByRole('checkbox', { name: 'job3' }).check();
  expect([await namesOf('CPU'), await namesOf('Memory')]).toEqual([['job3'], ['job3']]);
  await page.getByRole('button', { name: 'Follow the busiest' }).click();
  expect(await namesOf('CPU')).toContain('job9');
  expect(await page.locator('header').innerText()).toContain('times in UTC+05:30');
});
