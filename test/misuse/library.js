import { resolve } from 'node:path';
import * as library from '../../dist/index.js';
import pidusage from '../../dist/pidusage.js';
import { confine, Misuser, pick } from './misuse.js';

process.env.ISOMETER_NATIVE_DIR = process.cwd();
process.env.ISOMETER_NVML_LIBRARY = resolve('libnvidia-ml.so.1');
confine();

/** Ends what a wrong number has made endless. */
let calling = new AbortController();

const limits = () => ({ timeout: '5s', cpuTime: '5s', killGrace: '1s', memory: undefined, cpus: undefined });
const workload = () => ({
  cwd: process.cwd(),
  env: { PATH: process.env.PATH },
  limits: limits(),
  events: ['task-clock'],
  interval: 10,
});
const target = () =>
  pick([
    { pid: process.pid, descendants: false },
    { host: true },
    { gpu: 0 },
    {
      target: {
        name: 'own',
        pid: process.pid,
        cgroups: { memory: { path: process.cwd(), version: 2, hierarchy: process.cwd() } },
      },
    },
  ]);
const isolator = () => ({
  name: 'own',
  prepare: () => {},
  isolate: () => {},
  usage: () => ({}),
  cleanup: () => {},
});
const id = () => [pick(['a', 'b', 'a.b'])];

const recipes = {
  run: () => [
    ['true', 'word'],
    { ...workload(), cgroup: false, stdio: 'pipe', input: 'text', signal: calling.signal },
  ],
  bench: () => [
    [{ command: ['true'], name: '{n}', parameters: { n: ['a'] } }],
    {
      runs: 1,
      warmup: 0,
      shell: 'none',
      cgroup: false,
      events: [],
      onProgress: () => {},
      signal: calling.signal,
    },
  ],
  usage: () => [process.pid, { metrics: ['cpu', 'memory'], descendants: true }],
  pidusage: () => [[process.pid], { maxage: 1000 }],
  counters: () => [['task-clock'], { threads: 'calling' }],
  measure: () => [() => {}],
  monitor: () => [
    [target()],
    {
      interval: 5,
      metrics: ['cpu', 'memory'],
      events: ['task-clock'],
      intervals: { cpu: 10 },
      batchInterval: 5,
      deadline: 1000,
      buffer: 4096,
      stayOpen: true,
      signal: undefined,
    },
  ],
  add: () => [target()],
  remove: () => [pick([target(), ...id()])],
  Containerizer: () => [
    { cgroup: false, isolation: undefined, isolators: [isolator()], perf: undefined, limitSwap: false },
  ],
  launch: () => [...id(), { ...workload(), command: ['sleep', '1'], stdio: ['ignore', 'ignore', 'ignore'] }],
  update: () => [...id(), { limits: limits(), requests: {} }],
  kill: () => [...id(), 'SIGTERM'],
  status: id,
  destroy: id,
  wait: id,
};

const misuser = new Misuser({
  recipes,
  keep: (_, made) => (['close', 'destroy', 'next'].some((method) => made?.[method]) ? made : undefined),
  release: async (_, made) => {
    try {
      await made.close?.();
    } catch {
      // An isolator that was made to fail is reported here.
    }
  },
  patienceMs: (name) => (['wait', 'next'].includes(name) ? 10 : 300),
  afterCall: () => {
    calling.abort();
    calling = new AbortController();
  },
});
/** What a callback throws is uncaught, here as anywhere in Node. */
const withHarmlessCallback = (...args) =>
  pidusage(...args.map((each) => (typeof each === 'function' ? () => {} : each)));
await misuser.run(
  { ...library, IsometerError: undefined, pidusage: withHarmlessCallback },
  Number(process.argv[2]),
);
console.log(JSON.stringify({ tally: misuser.tally, recipes: Object.keys(recipes) }));
