import { cpSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CpuFloor } from '../../lib/containers/checkpoints/cpu-floor.js';
import { scratchDirectory } from '../support/containers.js';

const split = (userSeconds, systemSeconds) => ({ userSeconds, systemSeconds });

test('each new owner keeps the total, and lets neither part fall', async () => {
  const directory = scratchDirectory();
  cpSync(`${import.meta.dirname}/fixtures/cpu-floor-v1`, directory, { recursive: true });
  const afterRestart = (cpu) => new CpuFloor(directory).raise(cpu);
  expect(await afterRestart(split(3, 0))).toEqual(split(2, 1));
  expect(await afterRestart(split(3.5, 0.5))).toEqual(split(3, 1));
  expect(await afterRestart(split(2.5, 2.5))).toEqual(split(3, 2));
  expect(await afterRestart(split(4, 3))).toEqual(split(4, 3));
  writeFileSync(`${directory}/cpu.json`, '{');
  expect(await afterRestart(split(1, 1))).toEqual(split(1, 1));
});
