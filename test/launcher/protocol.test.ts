import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmdirSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Launcher } from '../../lib/launcher/launcher.js';
import { encode } from '../../lib/launcher/protocol.js';
import { isAlive, scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';

/** A launcher that has no owner, and whose command waits for the file `go` and then exits 42. */
async function orphanedLauncher() {
  const [directory, signals] = [scratchDirectory(), scratchDirectory()];
  const launcher = await Launcher.spawn({ inheritEnv: true });
  const script = 'until [ -e "$0/go" ]; do sleep 0.01; done; exit 42';
  const { pid } = await launcher.request([
    ['persist', directory],
    ['argv', 'sh', '-c', script, signals],
    ['fork'],
    ['release', 0],
  ]);
  launcher.detach();
  onTestFinished(() => {
    for (const each of [pid, launcher.pid]) if (isAlive(each)) process.kill(each, 'SIGKILL');
  });
  const finish = async () => {
    mkdirSync(`${signals}/go`);
    await eventually(() => !existsSync(`/proc/${pid}`));
  };
  return { directory, launcherPid: launcher.pid, finish };
}

/** Stands for a launcher of another version, which answers every request with these lines. */
async function reconnectTo(lines: object[], signal?: AbortSignal) {
  const directory = scratchDirectory();
  const answer = lines.map((line) => `${JSON.stringify(line)}\n`).join('');
  const server = createServer((socket) => socket.on('data', () => socket.write(answer)));
  await once(server.listen(`${directory}/launcher.sock`), 'listening');
  onTestFinished(() => void server.close());
  const launcher = await Launcher.reconnect(directory, signal);
  onTestFinished(() => launcher.detach());
  return launcher;
}

test('a launcher tells its version to the owner that spawned it, and to the next', async () => {
  const spawned = await Launcher.spawn();
  await spawned.request();
  await spawned.remove();
  expect(spawned.protocol).toBe(2);

  const next = await Launcher.reconnect((await orphanedLauncher()).directory);
  await next.remove();
  expect(next.protocol).toBe(2);
});

test('silence means version 1', async () => {
  expect((await reconnectTo([{ event: 'done', pid: 7 }])).protocol).toBe(1);
});

test('an event from a later version is not taken for a reply', async () => {
  const launcher = await reconnectTo([
    { event: 'hello', protocol: 9 },
    { event: 'resized' },
    { event: 'done', pid: 7 },
  ]);
  expect([launcher.protocol, (await launcher.request()).pid]).toEqual([9, 7]);
});

test('an owner of version 1 is not greeted', async () => {
  const socket = connect(`${(await orphanedLauncher()).directory}/launcher.sock`);
  onTestFinished(() => void socket.destroy());
  socket.write(encode([['sync']]));
  const [first] = await once(socket, 'data');
  expect(JSON.parse(first).event).toBe('done');
});

test('a command from a later version fails by name, and the launcher serves on', async () => {
  const launcher = await Launcher.spawn();
  onTestFinished(() => launcher.remove());
  await expect(launcher.request([['teleport']])).rejects.toThrow(/older isometer.*"teleport"/);
  expect(await launcher.request()).toMatchObject({ pid: 0 });
});

test('reconnecting to a launcher that never answers can be given up', async () => {
  await expect(reconnectTo([], AbortSignal.timeout(50))).rejects.toMatchObject({ name: 'TimeoutError' });
});

test('a launcher that cannot write the exit status stays until it can', async () => {
  const { directory, launcherPid, finish } = await orphanedLauncher();
  mkdirSync(`${directory}/exit.json.partial`);
  await finish();
  const visitor = await Launcher.reconnect(directory);
  expect(await visitor.exited).toMatchObject({ status: 42 << 8 });
  visitor.detach();
  expect(existsSync(`${directory}/exit.json`)).toBe(false);

  rmdirSync(`${directory}/exit.json.partial`);
  await eventually(() => !isAlive(launcherPid));
  expect(JSON.parse(readFileSync(`${directory}/exit.json`, 'utf8'))).toMatchObject({ status: 42 << 8 });
});

test('a launcher whose directory was deleted does not stay for ever', async () => {
  const { directory, launcherPid, finish } = await orphanedLauncher();
  rmSync(directory, { recursive: true });
  await finish();
  expect(await eventually(() => !isAlive(launcherPid))).toBe(true);
});
