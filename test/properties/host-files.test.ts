// What is read of the host in a line or two: capabilities, times, and the names that runtimes keep.
import fc from 'fast-check';
import { expect, vi } from 'vitest';
import { readConditions } from '../../lib/bench/conditions.js';
import { bootTime, describeCgroup } from '../../lib/collector/descriptions.js';
import { hasCapability } from '../../lib/common/capabilities.js';
import { startTicksOf } from '../../lib/common/process-identity.js';
import { accepted, anyText, checkProperties, nearly, nearlyData, textOf } from './support.js';

const files = vi.hoisted(() => new Map<string, string>());
vi.mock('node:fs', async (original) => {
  const fs = await original();
  return { ...fs, readFileSync: (path, options) => files.get(path) ?? fs.readFileSync(path, options) };
});

function given(texts: Record<string, string>) {
  files.clear();
  for (const [path, text] of Object.entries(texts)) files.set(path, text);
}

const count = fc.nat({ max: 2 ** 31 - 1 }).map((low) => low * 4099);
const counts = (length: number) => fc.array(count, { minLength: length, maxLength: length });

const status = (mask: bigint) =>
  `Name:\tCapEff: ffffff\nCapPrm:\t000001ffffffffff\nCapEff:\t${mask.toString(16).padStart(16, '0')}\nCapBnd:\t000001ffffffffff\n`;
const hostStat = (ticks: number[], btime = 1) =>
  `cpu  ${ticks.join(' ')}\ncpu0 1 1 1 1 1 1 1 1 1 1\ncpu1 1 1 1 1 1 1 1 1 1 1\nctxt 5\nbtime ${btime}\nprocesses 7\n`;
/** `fields` begin with the fourth of proc_pid_stat(5). */
const processStat = (name: string, fields: number[]) => `7 (${name}) S ${fields.join(' ')}\n`;

const ID = 'a1'.repeat(32);
const name = anyText.filter((text) => text !== '' && !text.startsWith('/'));
const RUNTIMES = {
  [`/var/lib/docker/containers/${ID}/config.v2.json`]: ({ image, pod }) => ({
    Name: '/web',
    Config: { Image: image, Labels: { 'io.kubernetes.pod.name': pod } },
  }),
  [`/run/containerd/io.containerd.runtime.v2.task/k8s.io/${ID}/config.json`]: ({ image, pod }) => ({
    annotations: { 'io.kubernetes.cri.image-name': image, 'io.kubernetes.cri.sandbox-name': pod },
  }),
  [`/run/containers/storage/overlay-containers/${ID}/userdata/config.json`]: ({ image, pod }) => ({
    annotations: { 'io.kubernetes.cri-o.ImageName': image, 'io.kubernetes.pod.name': pod },
  }),
};
const place = fc.constantFrom(...Object.keys(RUNTIMES));

function namesFrom(path: string, text: string) {
  given({ ...Object.fromEntries(Object.keys(RUNTIMES).map((each) => [each, ''])), [path]: text });
  return describeCgroup(`/system.slice/docker-${ID}.scope`).names;
}

checkProperties({
  'a capability is its bit of CapEff, and other text never throws': fc.property(
    fc.bigInt(0n, 2n ** 64n - 1n),
    nearly(fc.constant(status(2n ** 21n))),
    (mask, other) => {
      given({ '/proc/self/status': status(mask) });
      const bits = [...mask.toString(2)].reverse();
      expect([hasCapability('CAP_SYS_ADMIN'), hasCapability('CAP_PERFMON')]).toEqual([
        bits[21] === '1',
        bits[38] === '1',
      ]);
      given({ '/proc/self/status': other });
      expect(hasCapability('CAP_SYS_ADMIN')).toBeTypeOf('boolean');
    },
  ),

  'the boot time is btime, and is absent or above 0 in any other text': fc.property(
    fc.integer({ min: 1 }),
    nearly(fc.constant('btime 1700000000\n')),
    (seconds, other) => {
      given({ '/proc/stat': hostStat([1, 2, 3], seconds) });
      expect(bootTime()).toBe(seconds * 1000);
      given({ '/proc/stat': other });
      if (accepted('bootTime', bootTime() !== undefined)) expect(bootTime()).toBeGreaterThan(0);
    },
  ),

  "steal time, and a process's times whatever its name, come from their own fields": fc.property(
    counts(10),
    fc.oneof(anyText, textOf([')', '(', ' ', '1', 'S', '\n'])),
    counts(49),
    (ticks, command, fields) => {
      given({ '/proc/stat': hostStat(ticks), '/proc/self/stat': processStat(command, fields) });
      const field = (number: number) => fields[number - 4];
      expect(readConditions()).toMatchObject({
        cpuCount: 2,
        busyTicks: ticks[0] + ticks[1] + ticks[2],
        stolenTicks: ticks[7],
        ownTicks: field(14) + field(15) + field(16) + field(17),
      });
      expect(startTicksOf('self')).toBe(field(22));
    },
  ),

  "a container has the names in its runtime's file": fc.property(
    place,
    fc.record({ image: name, pod: name }),
    (path, names) => {
      expect(namesFrom(path, JSON.stringify(RUNTIMES[path](names)))).toMatchObject({ ...names });
    },
  ),

  'with a damaged file it still has a name and an image, and every label is text': fc.property(
    place.chain((path) => {
      const valid = RUNTIMES[path]({ image: 'nginx:1', pod: 'web-0' });
      const damaged = nearlyData(fc.constant(valid)).map((data) => JSON.stringify(data));
      return fc.tuple(fc.constant(path), fc.oneof(damaged, nearly(fc.constant(JSON.stringify(valid)))));
    }),
    ([path, text]) => {
      const names = namesFrom(path, text);
      expect(names).toMatchObject({ name: expect.any(String), image: expect.stringMatching(/./s) });
      expect(Object.values(names).filter((label = '') => typeof label !== 'string')).toEqual([]);
    },
  ),
});
