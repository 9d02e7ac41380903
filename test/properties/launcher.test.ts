import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { Launcher } from '../../lib/launcher/launcher.js';
import { anyText, checkProperties, scratchTree } from './support.js';

const { root, write } = scratchTree();
const text = anyText.filter((given) => !given.includes('\0'));
/** Some are longer than one read of the socket. */
const word = fc.oneof(
  fc.tuple(text, fc.constantFrom(1, 1, 900)).map(([given, times]) => given.repeat(times)),
  fc.uint8Array({ min: 1 }).map((bytes) => Buffer.from(bytes)),
);

async function realLauncher() {
  const launcher = await Launcher.spawn();
  onTestFinished(() => launcher.remove());
  return launcher;
}

checkProperties({
  'every byte of a command reaches the launcher': async () => {
    const launcher = await realLauncher();
    return fc.asyncProperty(fc.array(word, { maxLength: 3 }), async (words) => {
      const paths = words.map((_, index) => write(`${index}`, ''));
      await launcher.request(words.map((each, index) => ['write', paths[index], each]));
      expect(paths.map((path) => readFileSync(path, 'hex'))).toEqual(
        words.map((each) => Buffer.from(each).toString('hex')),
      );
    });
  },

  'any text comes back unchanged in a failure': async () => {
    const launcher = await realLauncher();
    return fc.asyncProperty(text, async (name) => {
      const path = `${root}/missing/${name}`;
      await expect(launcher.request([['write', path, '']])).rejects.toMatchObject({
        code: 'CGROUP_FAILED',
        cause: { path },
      });
    });
  },

  'events are the same however the socket splits them': async () => {
    const server = createServer().listen(`${root}/launcher.sock`);
    const connecting = Launcher.reconnect(root);
    const [socket] = await once(server, 'connection');
    const done = '{"event":"done"}\n';
    await once(socket, 'data');
    socket.write(done);
    const launcher = await connecting;
    onTestFinished(() => {
      launcher.detach();
      server.close();
    });
    return fc.asyncProperty(
      fc.array(anyText, { maxLength: 3 }),
      fc.integer({ min: 1, max: 40 }),
      async (limitations, step) => {
        const heard = [];
        launcher.onLimited = (limitation) => heard.push(limitation);
        const lines = limitations.map(
          (limitation) => `${JSON.stringify({ event: 'limited', limitation })}\n`,
        );
        const bytes = Buffer.from(lines.join('') + done);
        const answered = launcher.request();
        for (let at = 0; at < bytes.length; at += step) {
          socket.write(bytes.subarray(at, at + step));
          await setImmediate();
        }
        await answered;
        expect(heard).toEqual(limitations);
      },
    );
  },
});
