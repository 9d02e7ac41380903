import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { startAgent } from '../../support/agent.js';
import { openUrl, spoiltText } from '../../support/browser.js';
import { actor, MiB } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { workload } from '../../support/programs.js';
import { foreignCgroups } from '../../support/scrapes.js';

async function* eventsOf(response) {
  let name: string;
  for await (const line of createInterface(response)) {
    if (line.startsWith('event: ')) name = line.slice(7);
    if (line.startsWith('data: ')) yield { name, data: JSON.parse(line.slice(6)) };
  }
}

test('the stream tells what a job used and that it ended, to a client that comes afterwards', async () => {
  const agent = await startAgent({ args: ['--watch-cgroups', 'none', '--sample-interval', '20ms'] });
  await agent.launch('job', `${workload('actor')} hold 24 burn 150; sleep 0.2`);
  await agent.wait('job');
  expect(await agent.request('/samples?history=soon')).toMatchObject({
    status: 400,
    text: expect.stringContaining('history'),
  });
  expect((await agent.request('/samples?since=1m')).status).toBe(400);

  const response = await agent.open('/samples?history=1m', { tcp: true });
  expect(response.headers['content-type']).toBe('text/event-stream');
  const events = eventsOf(response);
  expect((await events.next()).value).toMatchObject({
    name: 'hello',
    data: { schemaVersion: 1, intervalSeconds: 0.02 },
  });
  const connectedAt = Date.now();
  const samples = [];
  while (!(samples.at(-1)?.timestamp > connectedAt && samples.some(({ ended }) => ended)))
    samples.push(...(await events.next()).value.data);
  response.destroy();
  const ofJob = samples.filter(({ name }) => name === 'job');
  const most = (field) => Math.max(...ofJob.flatMap((sample) => sample[field] ?? []));
  expect(ofJob.findIndex(({ ended }) => ended)).toBe(ofJob.length - 1);
  expect(most('cpuSeconds')).toSatisfy((seconds) => seconds >= 0.14 && seconds < 0.6);
  expect(most('memoryBytes') / MiB).toSatisfy((mib) => mib >= 23 && mib < 36);
  const ticks = samples.filter(({ id }) => id === '/').map(({ tick }) => tick);
  expect(ticks).toEqual(ticks.toSorted((a, b) => a - b));
});

test('Chromium shows the page updating, with names as text', async (context) => {
  const cgroups = foreignCgroups(context);
  const odd = '<img src=x onerror=alert(1)>';
  cgroups.make(odd);
  const agent = await startAgent({
    args: ['--watch-cgroups', cgroups.directory, '--sample-interval', '200ms'],
  });
  const page = await openUrl(context, `${agent.url}/`, [`${agent.url}/samples?history=600s`]);
  await page.locator('aside').getByText(odd).waitFor();
  expect(await page.locator('nav output').textContent()).toBe('Live');

  const hold = actor('hold 40 repeat 1000 [ burn 100 ]');
  await agent.launch('web', hold);
  const memory = page.getByRole('region', { name: 'Memory' });
  await memory.getByRole('row', { name: /^web 4\d\.\d MiB/ }).waitFor();
  const picture = () => memory.locator('canvas').evaluate((canvas) => canvas.toDataURL());
  const first = await picture();
  await eventually(async () => (await picture()) !== first);

  await page.getByRole('button', { name: 'Pause' }).click();
  await memory.getByRole('slider').press('ArrowLeft');
  expect(await memory.getByRole('slider').getAttribute('aria-valuetext')).toMatch(
    /^at [\d:]{8},.* web 4\d\.\d MiB/,
  );
  await page.setViewportSize({ width: 400, height: 900 });
  expect(await spoiltText(page)).toEqual([]);
  await agent.kill('web', 9);
  await agent.wait('web');
  expect(await memory.getByRole('row', { name: /^web ended/ }).count()).toBe(0);
  await page.getByRole('button', { name: 'Resume' }).click();
  await memory.getByRole('row', { name: /^web ended/ }).waitFor();
  await page.getByRole('checkbox', { name: 'whole host' }).check();
  await memory.getByRole('row', { name: /^whole host/ }).waitFor();
  await page.getByRole('region', { name: 'Bytes written to disk' }).getByText('whole host').waitFor();
});
