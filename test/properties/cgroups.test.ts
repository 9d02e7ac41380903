import { posix } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { limitReader } from '../../lib/cgroup/effective-limits.js';
import { identifyCgroup, labelCgroup } from '../../lib/cgroup/identity.js';
import { parseLayout } from '../../lib/cgroup/layout.js';
import { countIn } from '../../lib/cgroup/limits/control-files.js';
import { parseOpenings } from '../../lib/cgroup/limits/devices.js';
import { accepted, anyText, checkProperties, nearly, scratchTree, textOf } from './support.js';

const { root, write } = scratchTree();

/** The kernel allows anything in a cgroup's name but a slash, a NUL and a newline. */
const name = fc
  .oneof(anyText, textOf(['a', ' ', '\\', '040', '\t', '\r', ' - ', ':', '\u00a0', '\u2028']))
  .filter((text) => /^[^/\0\n]+$/.test(text) && text !== '.' && text !== '..');
const path = fc.array(name, { maxLength: 3 }).map((names) => names.map((each) => `/${each}`).join(''));
const escapeAsKernel = (text: string) =>
  text.replace(/[ \t\n\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`);

const machine = fc
  .tuple(
    fc.shuffledSubarray(['', 'memory', 'cpu,cpuacct', 'name=systemd']),
    path,
    path,
    path,
    fc.constantFrom('', ' shared:9', ' shared:9 master:2'),
  )
  .map(([hierarchies, parent, shown, below, tags]) => {
    const mountOf = (names: string) => `${parent}/${names || 'unified'}`;
    const lineOf = (names: string) =>
      `30 1 0:26 ${escapeAsKernel(shown || '/')} ${escapeAsKernel(mountOf(names))} rw${tags} - ${names ? `cgroup none rw,${names}` : 'cgroup2 none rw'}\n`;
    return {
      mountinfo: `1 0 8:1 / / rw - ext4 /dev/sda1 rw\n${hierarchies.map(lineOf).join('')}`,
      membership: hierarchies.map((names, id) => `${id}:${names}:${shown + below || '/'}\n`).join(''),
      layout: hierarchies.map((names) => ({
        version: names ? 1 : 2,
        mount: mountOf(names),
        root: shown || '/',
        controllers: names ? names.split(',') : [],
        own: mountOf(names) + below,
      })),
    };
  });

const workload = fc
  .tuple(
    textOf('0123456789abcdef', { minLength: 64, maxLength: 64 }),
    fc.uuid(),
    fc.constantFrom('burstable', 'besteffort'),
    fc.nat(),
  )
  .chain(([id, uid, qos, job]) =>
    fc.constantFrom(
      [`/docker/${id}`, { container: { id, runtime: 'docker' } }],
      [
        `/machine.slice/libpod-${id}.scope`,
        { container: { id, runtime: 'podman' }, unit: `libpod-${id}.scope` },
      ],
      [`/kubepods/pod${uid}/${id}`, { container: { id }, pod: { uid, qos: 'guaranteed' } }],
      [
        `/kubepods.slice/kubepods-${qos}.slice/kubepods-${qos}-pod${uid.replaceAll('-', '_')}.slice/crio-${id}.scope`,
        { container: { id, runtime: 'cri-o' }, pod: { uid, qos }, unit: `crio-${id}.scope` },
      ],
      [`/slurm/uid_1000/job_${job}/step_0/task_1`, { slurm: { job: `${job}`, step: '0', task: '1' } }],
    ),
  );

const level = fc.record({
  bytes: fc.option(fc.maxSafeNat()),
  quota: fc.option(fc.integer({ min: 1000, max: 1e9 })),
  cpus: fc.integer({ min: 1, max: 64 }),
});
const deviceNumber = fc.oneof(fc.constant('*'), fc.nat(255).map(String));
const deviceRule = fc.record({
  kind: fc.constantFrom('b', 'c'),
  major: deviceNumber,
  minor: deviceNumber,
  access: fc.subarray([...'rwm'], { minLength: 1 }).map((letters) => letters.join('')),
});

checkProperties({
  'hierarchies are found in mountinfo whatever their paths hold': fc.property(
    machine,
    ({ mountinfo, membership, layout }) => {
      expect(parseLayout(mountinfo, membership)).toEqual(layout);
    },
  ),

  'a damaged mountinfo or membership never leads out of a mount': fc.property(
    machine.chain(({ mountinfo, membership }) =>
      fc.tuple(nearly(fc.constant(mountinfo)), nearly(fc.constant(membership))),
    ),
    (texts) => {
      const layout = parseLayout(...texts);
      accepted('parseLayout', layout.length > 0);
      for (const { mount, own } of layout)
        expect(`${own}/`.startsWith(posix.join(posix.resolve(mount), '/'))).toBe(true);
    },
  ),

  "a workload's path, and any beneath it, gives its identity": fc.property(
    workload,
    textOf('xyz-_ '),
    ([cgroup, identity], child) => {
      expect(identifyCgroup(cgroup)).toEqual(identity);
      expect(identifyCgroup(`${cgroup}/x${child}`)).toEqual(identity);
    },
  ),

  'any path has a label, and no identity that is not written in it': fc.property(
    nearly(workload.map(([cgroup]) => cgroup)),
    (cgroup) => {
      const { container, pod, slurm, unit } = identifyCgroup(cgroup);
      accepted('identifyCgroup', Boolean(container ?? pod ?? slurm ?? unit));
      for (const part of [container?.id, slurm?.job, slurm?.step, unit]) expect(cgroup).toContain(part ?? '');
      expect(cgroup.replaceAll('_', '-')).toContain(pod?.uid ?? '');
      expect(labelCgroup(cgroup)).not.toBe('');
    },
  ),

  'the limit in effect is the tightest of any ancestor': fc.property(
    level,
    level,
    fc.constantFrom(1, 2),
    (parent, child, version) => {
      for (const [directory, { bytes, quota, cpus }] of [
        ['a', parent],
        ['a/b', child],
      ]) {
        const files =
          version === 2
            ? {
                'memory.max': bytes ?? 'max',
                'cpu.max': `${quota ?? 'max'} 100000`,
                'cpuset.cpus.effective': `1-${cpus}`,
              }
            : {
                'memory.limit_in_bytes': bytes ?? '9223372036854771712',
                'cpu.cfs_quota_us': quota ?? -1,
                'cpu.cfs_period_us': 100_000,
                'cpuset.effective_cpus': `1-${cpus}`,
              };
        for (const [file, text] of Object.entries(files)) write(`${directory}/${file}`, `${text}\n`);
      }
      const controllers = version === 2 ? [] : ['memory', 'cpu', 'cpuset'];
      expect(limitReader([{ version, mount: root, root: '/', controllers, own: root }])('/a/b')).toEqual({
        memoryBytes: Math.min(parent.bytes ?? Infinity, child.bytes ?? Infinity),
        cpus: Math.min(
          ...[parent, child].flatMap(({ quota, cpus }) => [(quota ?? Infinity) / 100_000, cpus]),
        ),
      });
    },
  ),

  'a count of events is that of its own key': fc.property(
    fc.dictionary(fc.constantFrom('oom', 'oom_kill', 'under_oom', 'oom_group_kill', 'max'), fc.maxSafeNat()),
    (counts) => {
      const text = Object.entries(counts)
        .map((entry) => `${entry.join(' ')}\n`)
        .join('');
      for (const key of ['oom', 'oom_kill']) expect(countIn(text, key)).toBe(counts[key] ?? 0);
    },
  ),

  'the openings of devices.list are its character devices that can be read or written': fc.property(
    fc.array(deviceRule),
    (rules) => {
      const text = rules
        .map(({ kind, major, minor, access }) => `${kind} ${major}:${minor} ${access}\n`)
        .join('');
      const openings = rules.filter(({ kind, access }) => kind === 'c' && access !== 'm');
      expect(parseOpenings(text)).toMatchObject(openings.map(({ kind: _, ...rule }) => rule));
    },
  ),
});
