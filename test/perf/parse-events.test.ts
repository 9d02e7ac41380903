import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { describeReason } from '../../lib/metrics/reasons.js';
import { CounterFlag } from '../../lib/native/perf.js';
import { checkEvents } from '../../lib/perf/index.js';
import { parseEvents } from '../../lib/perf/parse-events.js';
import { planGroups } from '../../lib/perf/plan.js';
import { Sysfs } from '../../lib/perf/sysfs.js';
import { fakeSysfs } from './fake-sysfs.js';

const VIRTUAL = { 'software/type': 1 };
const METAL = {
  ...VIRTUAL,
  'cpu/type': 4,
  'cpu/format/event': 'config:0-7,32-35',
  'cpu/format/umask': 'config:8-15',
  'cpu/format/inv': 'config:23',
  'cpu/format/ldlat': 'config1:0-15',
  'cpu/events/mem-loads': 'event=0xcd,umask=0x1,ldlat=3',
  'cpu/events/slots': 'event=0,umask=4',
  'cpu/events/slots.scale': '2',
  'power/type': 9,
  'power/cpumask': 0,
  'power/format/event': 'config:0-7',
  'power/events/energy-pkg': 'event=2',
  '/kernel/tracing/events/sched/enable': 0,
  '/kernel/tracing/events/sched/sched_switch/id': 300,
  '/kernel/tracing/events/sched/sched_wakeup/id': 301,
  '/kernel/tracing/events/syscalls/sys_enter_getppid/id': 170,
};
const HYBRID = {
  ...VIRTUAL,
  '/devices/system/cpu/online': '0-2,4-5',
  'cpu_core/type': 4,
  'cpu_core/cpus': '0-3',
  'cpu_atom/type': 10,
  'cpu_atom/cpus': '4-5',
};

const parse = (text: string, machine = METAL) => parseEvents(new Sysfs(fakeSysfs(machine)), [text]);
const names = (text: string) => parse(text).map(({ name }) => name);

// Numbers are from linux/perf_event.h.
test.for([
  ['cpu-cycles', 'cycles', 0, 0n],
  ['branch-instructions', 'branches', 0, 4n],
  ['branch-misses', 'branch_misses', 0, 5n],
  ['idle-cycles-backend', 'stalled_cycles_backend', 0, 8n],
  ['ref-cycles', 'ref_cycles', 0, 9n],
  ['task_clock', 'task_clock', 1, 1n],
  ['cs', 'context_switches', 1, 3n],
  ['migrations', 'cpu_migrations', 1, 4n],
  ['cgroup-switches', 'cgroup_switches', 1, 11n],
  ['L1-dcache-loads', 'l1_dcache_loads', 3, 0n],
  ['l1d-read-miss', 'l1_dcache_load_misses', 3, 0x10000n],
  ['LLC-store-misses', 'llc_store_misses', 3, 0x10102n],
  ['dTLB-prefetches', 'dtlb_prefetches', 3, 0x203n],
  ['branch-load-misses', 'branch_load_misses', 3, 0x10005n],
  ['r1A8', 'r1a8', 4, 0x1a8n],
  ['rffffffffffffffff', 'rffffffffffffffff', 4, 2n ** 64n - 1n],
  ['cpu/r1a8/', 'cpu/r1a8/', 4, 0x1a8n],
  ['cpu/event=0x1a8,umask=1,inv/k', 'cpu/event=0x1a8,umask=1,inv/k', 4, 0x1008001a8n],
  ['cpu/mem-loads,ldlat=30,name=slow/', 'slow', 4, 0x1cdn, 30n],
  ['mem-loads:u', 'mem_loads:u', 4, 0x1cdn, 3n],
  ['cpu/instructions/', 'cpu/instructions/', 0, 1n],
  ['sched:sched_switch', 'sched:sched_switch', 2, 300n],
  ['syscalls:sys_enter_getppid:u', 'syscalls:sys_enter_getppid:u', 2, 170n],
])('%s is reported as %s', ([text, name, type, config, config1 = 0n]) => {
  expect(parse(text)).toMatchObject([{ name, encodings: [{ type, config: [config, config1, 0n] }] }]);
});

test('duplicates collapse, and modifiers keep events apart', () => {
  expect(names('cycles, cpu-cycles,cycles:ppp,cycles:u,cycles:ku,{cycles:k}:u,cycles:h,cycles:H')).toEqual([
    'cycles',
    'cycles:u',
    'cycles:uk',
    'cycles:h',
    'cycles:H',
  ]);
});

test('only an event with no mode, and that fires in user mode, may fall back to it', () => {
  const { excludeUser, excludeKernel, excludeHypervisor, userModeWillDo } = CounterFlag;
  const events = parse('cycles,cycles:u,cycles:k,cs,sched:sched_switch,syscalls:sys_enter_getppid');
  expect(events.map(({ flags }) => flags)).toEqual([
    userModeWillDo,
    excludeKernel | excludeHypervisor,
    excludeUser | excludeHypervisor,
    0,
    0,
    userModeWillDo,
  ]);
});

test('an event of other machines leaves the rest of its list to be counted', () => {
  const events = parse('slots,cycles,{mem_load_retired.l1_miss,faults}', VIRTUAL);
  expect(events.filter(({ unavailable }) => !unavailable).map(({ name }) => name)).toEqual([
    'cycles',
    'page_faults',
  ]);
});

test('tracepoint globs expand', () => {
  expect(names('sch?d:*')).toEqual(['sched:sched_switch', 'sched:sched_wakeup']);
});

test("an alias brings its PMU's scale", () => {
  expect(parse('slots')[0].measure).toEqual({ unit: 'count', scale: 2 });
});

test.for([
  ['cpu/event=0x3c/', VIRTUAL, /no hardware counters/],
  ['sched:sched_switch', VIRTUAL, /tracefs is not mounted/],
  ['msr/tsc/', VIRTUAL, /no PMU named msr/],
  ['power/energy-pkg/', METAL, /whole machine/],
  ['kvm:kvm_exit', METAL, /no such tracepoint/],
  ['cs:u', METAL, /only in kernel mode/],
  ['slots', VIRTUAL, /no hardware counters/],
  ['topdown-retiring', METAL, /this CPU does not count it/],
  ['inst_retired', METAL, /this CPU does not count it/],
  ['aperf', VIRTUAL, /no PMU named msr/],
  ['energy-ram', METAL, /power PMU has no event named energy-ram/],
  ['mem_load_retired.l1_miss', METAL, /vendors' event names.*raw form.*cpu\/event=/],
  ['MEM_LOAD_RETIRED.L1_MISS:upp', VIRTUAL, /raw form/],
  ['cpu/mem_load_retired.l1_miss/u', METAL, /raw form/],
  ['duration_time', METAL, /no kernel event/],
])('%s is unavailable, and no error', ([text, machine, reason]) => {
  const events = parse(text, machine);
  expect(events).toMatchObject([{ encodings: [] }]);
  expect(describeReason(events[0].unavailable)).toMatch(reason);
});

test.for([
  ['cycels', 'cycles'],
  ['task.clock', 'task-clock'],
  ['instrutions:u', 'instructions'],
  ['L1-dcache-load-mises', 'L1-dcache-load-misses'],
  ['sched:sched_swich', 'sched:sched_switch'],
  ['shed:sched_switch', 'sched:sched_switch'],
  ['sofware/config=2/', 'software'],
  ['cpu/evnt=1/', 'event'],
  ['cpu/mem-lods/', 'mem-loads'],
])('%s is taken for a misspelling of %s', ([text, meant]) => {
  const message = expect.stringContaining(`Did you mean "${meant}"?`);
  expect(() => parse(text)).toThrow(expect.objectContaining({ code: 'UNKNOWN_EVENT', message }));
});

test.for([
  '',
  'cycles,,cs',
  '{cycles',
  '{}',
  '{cs,{cycles}}',
  'cycles:x',
  '{cycles}:x',
  'cpu/event=1',
  'cpu//',
  'cpu/umask=256/',
  'cpu/umask=many/',
  '../x/y/',
  'cpu/event=1,name=a/,cpu/event=2,name=a/',
])('"%s" is malformed', (text) => {
  expect(() => parse(text)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
});

test('any input parses or gets an error of ours', () => {
  const sysfs = new Sysfs(fakeSysfs(METAL));
  const piece = fc.constantFrom(...'{}/,:=*?.-( u1', 'cpu', 'cycles', 'event', 'name', 'sched', 'r', '0x');
  fc.assert(
    fc.property(fc.string({ unit: piece }), (text) => {
      try {
        parseEvents(sysfs, [text]);
      } catch (error) {
        expect(['UNKNOWN_EVENT', 'INVALID_ARGUMENT']).toContain(error.code);
      }
    }),
    { numRuns: 1000 },
  );
  expect(() => checkEvents([1])).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
});

describe('groups', () => {
  function plan(text: string, onCgroup: boolean, machine = METAL) {
    const sysfs = new Sysfs(fakeSysfs(machine));
    return planGroups(parseEvents(sysfs, [text]), onCgroup, sysfs).map(({ counters, cpus }) => {
      const column = (at: number) => [...counters].filter((_, index) => index % 6 === at);
      const unscaled = column(5).some((flags) => Number(flags) & CounterFlag.unscaled);
      return {
        events: column(0).map(Number),
        types: column(1).map(Number),
        configs: column(2),
        unscaled,
        cpus,
      };
    });
  }

  test("are as written, except that a cgroup's software events share one", () => {
    const text = 'cs,{cycles,task-clock},faults,branches';
    expect(plan(text, false).map(({ events }) => events)).toEqual([[0], [1, 2], [3], [4]]);
    expect(plan(text, true).map(({ events }) => events)).toEqual([[0, 3], [1, 2], [4]]);
  });

  test('are copied for each core type of a hybrid CPU, on its own online CPUs', () => {
    expect(plan('{instructions,r3c}', true, HYBRID)).toEqual([
      { events: [0, 1], types: [0, 10], configs: [0xa00000001n, 0x3cn], unscaled: false, cpus: [4, 5] },
      { events: [0, 1], types: [0, 4], configs: [0x400000001n, 0x3cn], unscaled: false, cpus: [0, 1, 2] },
    ]);
  });

  test("do not scale one core type's count up to a task's whole time", () => {
    expect(plan('cpu_core/cycles/', false, HYBRID)).toMatchObject([
      { configs: [0x400000000n], unscaled: true },
    ]);
  });
});
