import { expect, test } from 'vitest';
import { SerialSource } from '../../lib/sampling/serial-source.js';
import { eventually } from '../support/machine.js';

function manualSource(deadlineMs: number) {
  const calls = [];
  const call = () => new Promise((resolve, reject) => calls.push({ resolve, reject }));
  return { calls, source: new SerialSource(call, deadlineMs, 'the source') };
}

test('those who ask during a call share the next one, even if it fails', async () => {
  const { calls, source } = manualSource(60_000);
  const [first, ...later] = [source.read(), source.read(), source.read()];
  expect(calls).toHaveLength(1);
  calls[0].reject(new Error('failed'));
  await expect(first).rejects.toThrow('failed');
  await eventually(() => calls[1]);
  calls[1].resolve('fresh');
  expect(await Promise.all(later)).toEqual(['fresh', 'fresh']);
  expect(calls).toHaveLength(2);
});

test('a hung call gets no second one, and its late result is dropped', async () => {
  const { calls, source } = manualSource(20);
  for (let attempt = 0; attempt < 3; attempt++) {
    await expect(source.read()).rejects.toMatchObject({ code: 'DEADLINE_EXCEEDED' });
  }
  expect(calls).toHaveLength(1);
  calls[0].resolve('late');
  const next = source.read();
  await new Promise(setImmediate);
  await new Promise(setImmediate);
  calls.at(-1).resolve('fresh');
  expect(await next).toBe('fresh');
});
