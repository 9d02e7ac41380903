// stalling-server.mjs [LATENCIES.csv]: an HTTP server on loopback that sends itself a light load, and three requests
// that each cause a burst of CPU. `renderReport` blocks the event loop for 200 ms, a full garbage collection blocks it
// too, and a password is hashed on the thread pool, which blocks nothing. It prints a line of JSON for each of those,
// with the times at which it began and ended, and writes the light load's latencies to the file.
import { pbkdf2, pbkdf2Sync } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const BURST_MS = 200;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

// Work is sized by CPU time, so that it is the same on a slow machine and on a crowded one.
function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function countHashRounds() {
  pbkdf2Sync('password', 'salt', 1, 64, 'sha512');
  const before = cpuMs();
  let rounds = 0;
  for (; cpuMs() - before < 20; rounds += 5000) pbkdf2Sync('password', 'salt', 5000, 64, 'sha512');
  return Math.round((rounds * BURST_MS) / (cpuMs() - before));
}

/** A collector must visit each of these. */
function fillCache() {
  const buckets = new Array(1000).fill(null);
  for (let id = 0; id < 2_000_000; id++) buckets[id % 1000] = { id, older: buckets[id % 1000] };
  return buckets;
}

function renderReport() {
  let sum = 0;
  for (const goal = cpuMs() + BURST_MS; cpuMs() < goal; ) {
    for (let cell = 0; cell < 200_000; cell++) sum = (Math.imul(sum, 31) + cell) | 0;
  }
  return sum;
}

function compactHeap() {
  for (let pass = 0; pass < 2; pass++) collectGarbage();
}

const hashRounds = countHashRounds();
const cache = fillCache();
collectGarbage();

const ROUTES = {
  '/report': ['blocking function', renderReport],
  '/compact': ['garbage collection', compactHeap],
  '/login': ['thread-pool job', () => promisify(pbkdf2)('password', 'salt', hashRounds, 64, 'sha512')],
};

const server = createServer(async function handleRequest(request, response) {
  const [label, work] = ROUTES[request.url] ?? [];
  if (work) {
    const time = new Date();
    await work();
    console.log(JSON.stringify({ time, label, end: new Date() }));
  }
  response.end(`${cache[0].id}\n`);
});
server.keepAliveTimeout = 0;
await once(server.listen(0, '127.0.0.1'), 'listening');

/** Gives a function that sends a request and waits for the answer. Node's own client would use more CPU than the server. */
function newClient() {
  const socket = connect(server.address().port, '127.0.0.1');
  return async (path) => {
    socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    await once(socket, 'data');
  };
}

const latencies = ['time,latency_ms'];
async function sendLightLoad(get) {
  for (;;) {
    // A request is timed from when it was due, since a stall holds up this loop too.
    const dueMs = Date.now() + 25;
    await sleep(25);
    await get('/');
    latencies.push(`${new Date(dueMs).toISOString()},${Math.max(Date.now() - dueMs, 0)}`);
  }
}
void sendLightLoad(newClient());

// Each pause is as long as the work before it, so the server is quiet for most of the time on any machine.
const get = newClient();
let busyMs = performance.now();
for (const path of Object.keys(ROUTES)) {
  await sleep(Math.max(600, busyMs));
  const startMs = performance.now();
  await get(path);
  busyMs = performance.now() - startMs;
}
await sleep(Math.max(600, busyMs));
if (process.argv[2]) writeFileSync(process.argv[2], `${latencies.join('\n')}\n`);
process.exit(0);
