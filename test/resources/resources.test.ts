import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { toResourceJson } from '../../lib/resources/json-form.js';
import { Resources } from '../../lib/resources/resources.js';
import { toContainerResources } from '../../lib/resources/to-container.js';

const from = Resources.from;
const volume = (details = {}, size = 64) =>
  from(`disk(db):${size}`).asVolume({ id: 'v1', containerPath: 'data', ...details });

describe('the text form', () => {
  test('has scalars, ranges, sets and static reservations', () => {
    expect([...from(' cpus : 1;;mem(*):128;ports:[9-9, 1-5,4-7];disk(db/a):2048;zones:{b,a,b};')]).toEqual([
      { name: 'cpus', scalar: 1 },
      { name: 'mem', scalar: 128 },
      {
        name: 'ports',
        ranges: [
          [1, 7],
          [9, 9],
        ],
      },
      { name: 'disk', scalar: 2048, reservation: { type: 'static', role: 'db/a' } },
      { name: 'zones', set: ['a', 'b'] },
    ]);
  });

  test('is printed as it is read', () => {
    const text = 'cpus:1.5;ports:[1-5,9-9];disk(db):2048;zones:{a,b}';
    expect(`${from(text)}`).toBe(text);
  });

  test.each([
    ['cpus', 'exactly one ":"'],
    ['cpus:1:2', 'exactly one ":"'],
    ['cpus:1,mem:2', 'exactly one ":"'],
    [':1', 'no name'],
    ['cpus(db:1', 'unbalanced'],
    ['ports:[1-2', 'unbalanced'],
    ['zones:{a]', 'unbalanced'],
    ['cpus:-1', 'negative'],
    ['cpus:', 'not a number'],
    ['cpus:NaN', 'not a number'],
    ['cpus:Infinity', 'not a number'],
    ['cpus:0x10', 'not a number'],
    ['mem:1G', 'not a number of MB'],
    ['cpus:1e999', 'too large'],
    ['cpus:0.0004', 'rounds to 0'],
    ['gpus:0.1', "The 'gpus' resource must be an unsigned integer"],
    ['gpus:1.0001', "The 'gpus' resource must be an unsigned integer"],
    ['ports:[1]', 'two ends'],
    ['ports:[1-99999999999999999999]', 'two ends'],
    ['ports:[5-1]', 'begins after it ends'],
    ['cpus:{a}', 'must be a scalar'],
    ['x:1;x(db):{a}', 'both as scalar and as set'],
    ['cpus():1', 'not a role'],
    ['cpus(a/../b):1', 'not a role'],
    ['cpus(-a):1', 'not a role'],
    ['[{"name"', 'JSON'],
  ])('refuses %s', (text, reason) => {
    expect(() => from(text)).toThrow(reason);
  });
});

test('amounts by name take sizes with units, and MB without', () => {
  expect(`${from({ cpus: 1, mem: '1.5GiB', disk: '64', ports: '[1-2]', gpus: undefined })}`).toBe(
    'cpus:1;mem:1536;disk:64;ports:[1-2]',
  );
  expect(() => from({ cpus: Number.NaN })).toThrow('not a number');
  expect(() => from(null)).toThrow('resources must be');
});

describe('the JSON form', () => {
  const scalar = { name: 'disk', type: 'SCALAR', scalar: { value: 64 } };
  const labels = { labels: [{ key: 'k', value: 'v' }] };
  const disk = { persistence: { id: 'v1', principal: 'p' }, volume: { container_path: 'data', mode: 'RO' } };

  test.each([
    [{ role: '*' }, {}],
    [{ role: 'db' }, { reservations: [{ type: 'STATIC', role: 'db' }] }],
    [{ role: 'db', reservation: {} }, { reservations: [{ type: 'DYNAMIC', role: 'db' }] }],
    [
      { role: 'db', reservation: { principal: 'p', labels }, disk, shared: {} },
      { reservations: [{ type: 'DYNAMIC', role: 'db', principal: 'p', labels }], disk, shared: {} },
    ],
  ])('reads and writes both forms of %j', (before, after) => {
    for (const given of [before, after, { ...before, ...after }]) {
      const resources = from(JSON.stringify([{ ...scalar, ...given }]));
      expect(toResourceJson(resources)).toStrictEqual([{ ...scalar, ...before }]);
      expect(toResourceJson(resources, { form: 'reservations' })).toStrictEqual([{ ...scalar, ...after }]);
    }
  });

  test('takes null as absent, ignores unknown keys, and keeps the allocation role', () => {
    const list = [
      { name: 'ports', type: 'RANGES', ranges: { range: [{ begin: 1, end: 2 }] }, role: '*' },
      { name: 'zones', type: 'SET', set: { item: ['a'] }, role: '*' },
    ];
    const noisy = list.map((each) => ({ ...each, scalar: null, role: null, disk: null, other: 1 }));
    const offered = toResourceJson(Resources.fromJson(noisy), { allocationRole: 'db' });
    expect(offered).toEqual(list.map((each) => ({ ...each, allocation_info: { role: 'db' } })));
    expect(Resources.fromJson(offered).equals(Resources.fromJson(list))).toBe(false);
  });

  const ranges = (...ends) => ({
    name: 'ports',
    type: 'RANGES',
    ranges: { range: ends.map(([begin, end]) => ({ begin, end })) },
  });
  const at = (path, more = {}) => ({
    ...scalar,
    role: 'db',
    disk: { ...disk, volume: { container_path: path, ...more } },
  });

  test.each([
    [ranges([2, 1]), 'begins after it ends'],
    [ranges([1, 5], [5, 6]), 'overlap'],
    [ranges([1]), 'two ends'],
    [{ name: 'z', type: 'SET', set: { item: ['a', 'a'] } }, 'repeats'],
    [{ ...scalar, type: 'RANGES' }, 'needs "ranges"'],
    [{ ...scalar, set: {} }, 'no other value'],
    [{ ...scalar, scalar: { value: 'NaN' } }, 'not a number'],
    [{ ...scalar, name: undefined }, 'needs a name'],
    [{ ...scalar, shared: {} }, 'only a persistent volume'],
    [{ ...scalar, reservation: {} }, 'reserved for "*"'],
    [{ ...scalar, role: 'a', reservations: [{ type: 'STATIC', role: 'b' }] }, 'disagree'],
    [{ ...scalar, disk }, 'only reserved disk'],
    [{ ...scalar, role: 'db', disk: { persistence: { id: 'v' } } }, 'needs both'],
    [{ ...scalar, role: 'db', disk: { ...disk, persistence: { id: '..' } } }, 'not a valid volume id'],
    [at('data', { host_path: '/srv' }), 'host_path'],
    [at('../out'), 'leaves the sandbox'],
    [at('a/../../out'), 'leaves the sandbox'],
    [at('/data'), 'leaves the sandbox'],
    [at('./'), 'the sandbox itself'],
    [at('stdout'), 'the sandbox uses'],
    [7, 'must be an object'],
  ])('refuses %j', (json, reason) => {
    expect(() => Resources.fromJson([json])).toThrow(reason);
  });
});

describe('arithmetic', () => {
  test('scalars are fixed point (PrecisionRounding, PrecisionManyOps)', () => {
    expect(from('cpus:1.5015').amount('cpus')).toBe(1.502);
    expect(from('cpus:1.5011').amount('cpus')).toBe(1.501);
    expect(from('cpus:0.1').plus('cpus:0.2').amount('cpus')).toBe(0.3);
    const step = from('cpus:1.001');
    let sum = step;
    for (let count = 0; count < 2500; count++) sum = sum.plus(step);
    expect(sum.amount('cpus')).toBe(2503.501);
    for (let count = 0; count < 2500; count++) sum = sum.minus(step);
    expect([...sum]).toEqual([{ name: 'cpus', scalar: 1.001 }]);
  });

  test('only entries of one reservation merge, and none goes negative', () => {
    const cpu = from('cpus:1');
    const [a, b] = [{ key: 'a' }, { key: 'b' }];
    const kinds = [{}, { principal: 'p' }, { labels: [a, b] }, { labels: [b, a] }];
    const all = kinds.reduce((sum, each) => sum.plus(cpu.reservedFor('db', each)), from('cpus:1;cpus(db):1'));
    expect([...all].map(({ scalar }) => scalar)).toEqual([1, 1, 1, 1, 2]);
    expect(all.minus('cpus:5;mem:1').amount('cpus')).toBe(5);
    expect(from('cpus:0;ports:[];zones:{}').isEmpty).toBe(true);
    expect(from('cpus:1;mem:2').equals('mem:2;cpus:1')).toBe(true);
  });

  test('ranges and sets behave as sets of their members', () => {
    const members = fc.uniqueArray(fc.nat(24));
    const toResources = (list) => from(`ports:[${list.map((port) => `${port}-${port}`)}];ids:{${list}}`);
    fc.assert(
      fc.property(members, members, (a, b) => {
        const left = a.filter((each) => !b.includes(each));
        expect([...toResources(a).minus(toResources(b))]).toEqual([...toResources(left)]);
        expect([...toResources(a).plus(toResources(b))]).toEqual([...toResources([...left, ...b])]);
        expect(toResources(b).contains(toResources(a))).toBe(left.length === 0);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test('a volume is taken only whole, wherever a task puts it', () => {
    expect(volume().contains(volume({}, 32))).toBe(false);
    expect(volume().minus(volume({}, 32)).equals(volume())).toBe(true);
    expect(volume().contains('disk(db):1')).toBe(false);
    expect(volume().equals(volume({ shared: true }))).toBe(false);
    expect(volume().equals(volume({ containerPath: 'other', readOnly: true }))).toBe(true);
  });

  test('a shared volume has a count, and its size counts once', () => {
    const once = volume({ shared: true });
    const twice = once.plus(once);
    expect(twice.amount('disk')).toBe(64);
    expect([twice.contains(once), once.contains(twice)]).toEqual([true, false]);
    expect(twice.minus(once).equals(once)).toBe(true);
    expect(twice.minus(twice).isEmpty).toBe(true);
    expect(from(JSON.parse(JSON.stringify(twice))).equals(twice)).toBe(true);
  });

  test('find takes reserved resources first, and never a volume for plain disk', () => {
    const offered = from('cpus:2;cpus(db):1;ports:[1-5]').plus(volume());
    expect(`${offered.find('cpus:1.5;ports:[2-2]')}`).toBe('cpus(db):1;cpus:0.5;ports:[2-2]');
    expect(offered.find(volume().plus('cpus:3'))?.volumes).toHaveLength(1);
    expect(offered.find('cpus:3.001')).toBeUndefined();
    expect(offered.find('disk:1')).toBeUndefined();
  });
});

describe("a container's requests and limits", () => {
  test('come from the totals over all reservations', () => {
    const resources = from('cpus:0.25;cpus(db):0.04;mem:16;gpus:2;disk:9');
    expect(toContainerResources(resources, { cpus: Number.POSITIVE_INFINITY, mem: 20 })).toEqual({
      requests: { cpus: 0.29, memory: 16 * 2 ** 20 },
      limits: { cpus: Number.POSITIVE_INFINITY, memory: 32 * 2 ** 20, gpus: 2 },
    });
    expect(toContainerResources(Resources.none)).toEqual({ requests: {}, limits: {} });
  });

  test.each([
    [{ cpus: 0.5 }, 'below its request'],
    [{ cpus: Number.NaN }, 'must be a number'],
    [{ mem: 64 }, 'needs a request'],
    [{ disk: 1 }, 'not one of the limits'],
  ])('refuse %j', (limits, reason) => {
    expect(() => toContainerResources(from('cpus:1'), limits)).toThrow(reason);
  });
});
