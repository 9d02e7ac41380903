import { EventEmitter, once } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Inbox } from '../../lib/broker/inbox.js';

const offer = (id) => ({ type: 'offer', offer: { id } });
const update = (uuid) => ({ type: 'update', status: { uuid } });
const rescind = (offerId) => ({ type: 'rescind', offerId });
const CLOSED = { type: 'closed' };

function setUp() {
  const emitter = new EventEmitter();
  const handled = [];
  const inbox = new Inbox({ emitter, isVoid: () => false, handled: (event) => handled.push(event) });
  const put = async (...events) => {
    for (const event of events) inbox.put(event);
    await turn();
  };
  const read = async (most = Number.POSITIVE_INFINITY) => {
    const events = [];
    for await (const event of inbox.read()) if (events.push(event) === most) break;
    return events;
  };
  return { emitter, handled, put, read };
}

test('after a loop is left, listeners take over, and the next loop gets only what they did not', async () => {
  const { emitter, handled, put, read } = setUp();
  await put(offer('a'), update('1'));
  expect(await read(1)).toEqual([offer('a')]);
  const heard = [];
  emitter.on('update', (event) => heard.push(event));
  await put(update('2'), offer('b'), CLOSED);
  expect(heard).toEqual([update('1'), update('2')]);
  expect(handled).toEqual([offer('a'), ...heard]);
  expect(await read()).toEqual([offer('b'), CLOSED]);
});

test('with only listeners, an offer waits to be heard, and an update that none wants is handled', async () => {
  const { emitter, handled, put, read } = setUp();
  emitter.on('closed', () => {});
  await put(offer('a'), update('1'), offer('b'));
  expect(handled).toEqual([update('1')]);
  expect(await once(emitter, 'offer')).toEqual([offer('a')]);
  await put(CLOSED);
  expect(await read()).toEqual([offer('b')]);
});

test('while nobody reads, repeated updates and rescinded offers do not pile up', async () => {
  const { put, read } = setUp();
  await put(offer('read'));
  await read(1);
  for (const id of ['a', 'b', 'c']) await put(offer(id), update('1'), rescind(id));
  await put(rescind('read'), CLOSED);
  expect(await read()).toEqual([update('1'), rescind('read'), CLOSED]);
});

test('a loop and a listener both get an event, which is handled once, when the loop moves on', async () => {
  const { emitter, handled, put, read } = setUp();
  const heard = [];
  emitter.on('update', (event) => heard.push(event));
  const reading = read();
  await put(update('1'), CLOSED);
  expect([await reading, handled, heard]).toEqual([
    [update('1'), CLOSED],
    [update('1'), CLOSED],
    [update('1')],
  ]);
});
