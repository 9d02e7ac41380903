import { once } from 'node:events';
import { closeSync, lstatSync, openSync, rmSync } from 'node:fs';
import { connect, type Server } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, invalidArgument } from '../../common/errors.js';
import { systemBinding } from '../../native/system.js';

const LOCK_ATTEMPTS = 100;

async function isServed(path: string): Promise<boolean> {
  const probe = connect(path);
  try {
    await once(probe, 'connect');
    return true;
  } catch (error) {
    if (codeOf(error) === 'ECONNREFUSED' || codeOf(error) === 'ENOENT') return false;
    if (codeOf(error) === 'EAGAIN') return true;
    throw error;
  } finally {
    probe.destroy();
  }
}

async function removeIfStale(path: string): Promise<void> {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return;
  if (!stats.isSocket())
    throw invalidArgument(`${path} exists and is not a socket. Move it, or give another --socket.`);
  if (await isServed(path)) {
    throw invalidArgument(
      `the socket ${path} is in use. Stop the agent that has it, or give another --work-dir or --socket.`,
    );
  }
  rmSync(path, { force: true });
}

/** Only our user can ever connect. A socket that a killed agent left is replaced, and a live one is not. */
export async function listenPrivately(server: Server, path: string): Promise<void> {
  const directory = openSync(dirname(path), 'r');
  try {
    // Of two agents that find the same stale socket, the second must not remove the first one's new socket.
    for (let attempt = 0; attempt < LOCK_ATTEMPTS && !systemBinding().tryLock(directory); attempt++)
      await sleep(10);
    await removeIfStale(path);
    // `listen` binds before it returns. A chmod afterwards would leave a moment in which anyone could connect.
    const umask = process.umask(0o177);
    try {
      server.listen({ path, exclusive: true });
    } finally {
      process.umask(umask);
    }
    await once(server, 'listening');
  } finally {
    closeSync(directory);
  }
}
