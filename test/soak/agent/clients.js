import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { persistently } from '../rounds.js';

const MESOS_ROUTES = ['/monitor/statistics', '/containers', '/metrics/snapshot', '/slave(1)/state', '/state'];
const memory = (value) => [{ name: 'mem', type: 'SCALAR', scalar: { value } }];

export function clientsOf({ socket, port }, canLimit) {
  // An agent that is out of descriptors can still be reached over connections that it has.
  const pool = new Agent({ keepAlive: true });
  const control = { socketPath: socket, method: 'POST', headers: { 'Content-Type': 'application/json' } };
  const overTcp = { host: '127.0.0.1', port };

  async function fetchText(options, body) {
    const [response] = await once(request({ agent: pool, ...options }).end(body), 'response');
    const bytes = await buffer(response);
    const text = `${response.headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes}`;
    if (response.statusCode !== 200)
      throw new Error(`${body ?? options.path}: ${response.statusCode} ${text}`);
    return text;
  }

  const call = (type, id, fields, signal) =>
    fetchText(
      { ...control, path: '/api/v1', signal },
      JSON.stringify({ type, [type.toLowerCase()]: { container_id: id, ...fields } }),
    );
  const launch = (id, value, resources) => call('LAUNCH_CONTAINER', id, { command: { value }, resources });
  const wait = async (id) => JSON.parse(await call('WAIT_CONTAINER', id)).wait_container;

  const withId = (prefix, use) => async (number) => {
    const id = { value: `${prefix}${number}` };
    await use(id).finally(() =>
      persistently(() =>
        call('KILL_CONTAINER', id)
          .then(() => wait(id))
          .catch(() => {})
          .then(() => call('REMOVE_CONTAINER', id)),
      ),
    );
  };

  async function family(id) {
    const child = { value: 'child', parent: id };
    await launch(id, 'exec sleep 600', canLimit ? memory(64) : undefined);
    await launch(child, 'sleep 0.3; exit 5');
    // This client hangs up before it is answered.
    await call('WAIT_CONTAINER', id, {}, AbortSignal.timeout(50)).catch(() => {});
    assert.equal((await wait(child)).exit_status, 5 << 8);
    await call('KILL_CONTAINER', id);
    assert.equal((await wait(id)).exit_status, 9);
  }

  async function outOfMemory(id) {
    await launch(id, 'exec tail /dev/zero', memory(32));
    const ending = await wait(id);
    assert.equal(ending.reason, 'REASON_CONTAINER_LIMITATION_MEMORY', JSON.stringify(ending));
  }

  async function scrape(number) {
    const headers = number % 2 === 0 ? { 'Accept-Encoding': 'gzip' } : {};
    assert.match(await fetchText({ ...overTcp, path: '/metrics', headers }), /^# TYPE /m);
  }

  const mesosRoute = (number) =>
    fetchText({ ...overTcp, path: MESOS_ROUTES[number % MESOS_ROUTES.length] }).then(JSON.parse);

  /** Every other client stops reading before it hangs up. */
  async function stream(number) {
    const client = request({ ...overTcp, path: '/samples?history=5s', agent: false }).end();
    try {
      const [response] = await once(client, 'response');
      assert.match(`${(await once(response, 'data'))[0]}`, /^event: hello/);
      if (number % 2 === 0) response.pause();
      await sleep(600 * Math.random());
    } finally {
      client.destroy();
    }
  }

  async function framework() {
    const body = { type: 'SUBSCRIBE', subscribe: { framework_info: { user: '', name: 'soak' } } };
    const client = request({ ...control, path: '/api/v1/scheduler', agent: false }).end(JSON.stringify(body));
    try {
      const [response] = await once(client, 'response');
      let said = '';
      for await (const chunk of response) {
        said += chunk;
        if (said.includes('"OFFERS"')) return;
      }
      throw new Error(`SUBSCRIBE: ${response.statusCode} ${said}`);
    } finally {
      client.destroy();
    }
  }

  return {
    activities: [
      { name: 'nested containers', pauseMs: 300, round: withId('family', family) },
      ...(canLimit ? [{ name: 'OOMs', pauseMs: 3000, round: withId('hog', outOfMemory) }] : []),
      { name: 'scrapes', pauseMs: 300, round: scrape },
      { name: "reads of Mesos's routes", pauseMs: 200, round: mesosRoute },
      { name: 'stream clients', pauseMs: 200, round: stream },
      { name: 'frameworks that hang up', pauseMs: 200, round: framework },
    ],
    close: () => pool.destroy(),
  };
}
