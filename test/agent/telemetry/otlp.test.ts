import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../lib/agent/log.js';
import { readOtlpSettings } from '../../../lib/agent/telemetry/otlp-settings.js';
import { startAgent } from '../../support/agent.js';
import { eventually } from '../../support/machine.js';
import { workload } from '../../support/programs.js';
import { parsePage } from '../../support/scrapes.js';

const SECRET = 'hunter2-hunter2';

const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue]));

test('the agent pushes by the standard variables, outlasts a receiver that fails, and never shows a header', async () => {
  const requests = [];
  let status = 503;
  const receiver = createServer(async (request, response) => {
    requests.push({
      url: request.url,
      headers: request.headers,
      body: JSON.parse(gunzipSync(await buffer(request))),
    });
    response.writeHead(status).end(JSON.stringify({ message: request.headers.authorization }));
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void receiver.close());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${receiver.address().port}/otlp/`,
    OTEL_EXPORTER_OTLP_HEADERS: `Authorization=Bearer%20${SECRET}, x-team=a=b`,
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_METRIC_EXPORT_INTERVAL: '150',
    OTEL_RESOURCE_ATTRIBUTES: 'rack=7',
    OTEL_SERVICE_NAME: 'hosts',
  };
  const agent = await startAgent({ args: ['--watch-cgroups', 'none'], env });
  await eventually(() => requests.length >= 2);
  status = 200;
  await eventually(() => agent.output.includes('pushing OTLP again'));
  const page = parsePage((await agent.request('/metrics')).text);
  expect(page.value('isometer_otlp_push_failures_total')).toBeGreaterThan(0);
  const launchedAt = Date.now();
  await agent.launch('job', [workload('burn'), '100']);
  await agent.wait('job');
  await agent.stop();

  const { url, headers, body } = requests.at(-1);
  expect(url).toBe('/otlp/v1/metrics');
  expect(headers).toMatchObject({
    authorization: `Bearer ${SECRET}`,
    'x-team': 'a=b',
    'content-type': 'application/json',
  });
  const [{ resource, scopeMetrics }] = body.resourceMetrics;
  expect(attributesOf(resource)).toMatchObject({ 'service.name': 'hosts', rack: '7' });
  const { unit, sum } = scopeMetrics[0].metrics.find(({ name }) => name === 'container.cpu.time');
  expect({ unit, ...sum }).toMatchObject({ unit: 's', aggregationTemporality: 2, isMonotonic: true });
  const [user, system] = sum.dataPoints.filter((point) => attributesOf(point)['container.name'] === 'job');
  expect(user.asDouble + system.asDouble).toSatisfy((seconds) => seconds >= 0.09 && seconds < 0.5);
  expect(Number(user.startTimeUnixNano) / 1e6).toSatisfy(
    (time) => time > launchedAt - 50 && time < Number(user.timeUnixNano) / 1e6,
  );
  expect(agent.log.filter(({ message }) => message === 'cannot push OTLP')).toMatchObject([
    { error: 'the receiver answered 503' },
  ]);
  expect(agent.output + page.text).not.toContain(SECRET);
});

test('which variable wins, and what is refused', () => {
  const read = (env, options = {}) => readOtlpSettings(options, env, createLogger('error', expect.fail));
  const base = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' };
  expect(read({})).toBeUndefined();
  expect(read({ ...base, OTEL_SDK_DISABLED: 'TRUE' })).toBeUndefined();
  expect(read({ ...base, OTEL_METRICS_EXPORTER: 'none' })).toBeUndefined();
  expect(read(base)).toMatchObject({ intervalMs: 60_000, timeoutMs: 10_000, gzip: false });
  expect(read({ ...base, OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: 'http://127.0.0.1:2/m' }).url.href).toBe(
    'http://127.0.0.1:2/m',
  );
  expect(read(base, { otlpEndpoint: 'http://127.0.0.1:3' }).url.href).toBe('http://127.0.0.1:3/v1/metrics');
  expect(() => read({ ...base, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' })).toThrow('only over HTTP');
  expect(() => read({ OTEL_EXPORTER_OTLP_ENDPOINT: 'localhost:4318' })).toThrow(
    'must be an http or https URL',
  );
  for (const headers of [SECRET, `a=${SECRET}%0A`, `a=${SECRET}%`, `${SECRET} x=1`])
    expect(() => read({ ...base, OTEL_EXPORTER_OTLP_HEADERS: headers })).toThrow(
      /^OTEL_EXPORTER_OTLP_HEADERS: entry 1 is not a valid key=value\. Write a comma as %2C, and % as %25\.$/,
    );
});
