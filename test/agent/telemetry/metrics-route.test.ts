import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../lib/agent/log.js';
import { MetricsRoute } from '../../../lib/agent/telemetry/metrics-route.js';
import { MiB, scratchDirectory } from '../../support/containers.js';

test('of scrapers that stop reading, the earliest is dropped, and the others get their own pages whole', async () => {
  let pages = 0;
  const labels = { filler: 'x'.repeat(12 * MiB) };
  const large = { name: 'page', help: '', kind: 'gauge', collect: (_, emit) => emit(labels, {}, ++pages) };
  const collector = { collect: async () => ({ workloads: [], gpus: [], samplers: {} }) };
  const lines = [];
  const route = new MetricsRoute(
    collector,
    [large],
    createLogger('warn', (line) => lines.push(line)),
  );
  const socketPath = `${scratchDirectory()}/socket`;
  const server = createServer((request, response) => route.serve({ request, response })).listen(socketPath);
  onTestFinished(() => void server.close());
  const scrape = async () => (await once(get({ socketPath, agent: false }), 'response'))[0];

  const [first, ...others] = [await scrape(), await scrape(), await scrape(), await scrape()];
  await expect(buffer(first)).rejects.toThrow('aborted');
  const endings = await Promise.all(others.map(async (each) => `${(await buffer(each)).subarray(-5)}`));
  expect(endings).toEqual(['"} 2\n', '"} 3\n', '"} 4\n']);
  expect(lines).toEqual([expect.stringContaining('stopped reading')]);
});
