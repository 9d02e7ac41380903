import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { Broker, Containerizer, Resources } from 'isometer';
import { interleave } from '../support/interleave.js';

const INTERVAL_MS = 1000;
const PASSES = 20;

/** A real broker whose clock stands still, so that a pass runs only when it is asked for, and can be timed alone. */
async function openHost(count, { roleOf, resources, refuseFor }) {
  const timers = new Set();
  const after = (delay, action) => {
    const timer = { delay, action };
    timers.add(timer);
    return () => timers.delete(timer);
  };
  const workDir = mkdtempSync(`${tmpdir()}/isometer-bench-`);
  const containerizer = new Containerizer({ workDir, cgroup: false });
  const roles = Array.from({ length: count }, (_, index) => roleOf(index));
  const broker = await Broker.attach({
    containerizer,
    workDir,
    resources: Resources.from(resources(roles)),
    allocationInterval: INTERVAL_MS,
    clock: { now: () => 0, date: Date.now, after },
  });
  let offers = 0;
  for (const framework of await Promise.all(
    roles.map((role, index) => broker.subscribe({ name: `f${index}`, role })),
  )) {
    framework.on('offer', ({ offer }) => {
      offers++;
      void framework.decline(offer, { refuseFor });
    });
  }
  return {
    /** Gives its CPU time in µs, and how many offers it made. They have been declined by then. */
    async pass() {
      const timer = [...timers].find(({ delay }) => delay === INTERVAL_MS);
      timers.delete(timer);
      offers = 0;
      const start = process.cpuUsage();
      timer.action();
      const { user, system } = process.cpuUsage(start);
      await new Promise(setImmediate);
      return { microseconds: user + system, offers };
    },
    async close() {
      await broker.close();
      await containerizer.close();
      rmSync(workDir, { recursive: true });
    },
  };
}

const comparing = (scene) => async (report) => {
  const hosts = { 100: await openHost(100, scene), 1000: await openHost(1000, scene) };
  const passes = (count) => async () => {
    const times = [];
    while (times.length < PASSES) {
      const { microseconds, offers } = await hosts[count].pass();
      if (offers !== scene.offers(count)) throw new Error(`a pass made ${offers} offers`);
      times.push(microseconds);
    }
    return times;
  };
  try {
    if (scene.refuseFor > 0) for (const host of Object.values(hosts)) while ((await host.pass()).offers > 0);
    const figures = await interleave(9, { few: passes(100), many: passes(1000) });
    const peer = { name: '100 frameworks', value: figures.few };
    report({ what: '1,000 frameworks', ours: figures.many, unit: 'µs', peer, target: { atMost: 15 } });
  } finally {
    await Promise.all(Object.values(hosts).map((host) => host.close()));
  }
};

/** The CPU time in ms that `work` takes on a new broker. */
async function costOf(work, count) {
  // In memory, since the cost of syncs would hide our own.
  const workDir = mkdtempSync('/dev/shm/isometer-bench-');
  const resources = 'cpus:4;mem:1024;disk:1000000;ports:[0-65535]';
  const broker = await Broker.open({ workDir, resources, cgroup: false, isolation: 'posix/cpu,posix/mem' });
  try {
    const start = process.cpuUsage();
    await work(broker, Array.from({ length: count }).keys());
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1000;
  } finally {
    await broker.close();
    rmSync(workDir, { recursive: true });
  }
}

/** Ten times the work may take fifteen times as long. */
const growing = (count, noun, work) => async (report) => {
  const figures = await interleave(3, {
    few: () => costOf(work, count / 10),
    many: () => costOf(work, count),
  });
  const peer = { name: `${count / 10} ${noun}`, value: figures.few };
  report({ what: `${count} ${noun}`, ours: figures.many, unit: 'ms', peer, target: { atMost: 15 } });
};

const creatingVolumes = (roleOf) => async (broker, indexes) => {
  for (const index of indexes) await broker.createVolume({ role: roleOf(index), id: `v${index}`, size: 1 });
};

async function launchWithPorts(broker, indexes) {
  const resources = Array.from(indexes, (index) => ({ name: 'ports', ranges: [[2 * index, 2 * index]] }));
  const framework = await broker.subscribe({ name: 'ports' });
  const { offer } = (await framework[Symbol.asyncIterator]().next()).value;
  const tasks = [{ id: 'a', command: 'true', resources }];
  const [{ message }] = await framework.accept(offer, [{ type: 'launch', tasks }]);
  if (message) throw new Error(message);
  await framework.teardown();
}

const unreserved = () => 'cpus:64;mem:262144;disk:1000000;ports:[31000-32000]';
const reserved = (roles) => roles.map((role) => `cpus(${role}):1;mem(${role}):1024`).join(';');
const oneRole = { roleOf: () => 'shared', resources: unreserved };
const ownRoles = { roleOf: (index) => `role${index}`, resources: unreserved };
const allDeclined = { refuseFor: 3_600_000, offers: () => 0 };
const oneOffer = { refuseFor: 0, offers: () => 1 };

export default {
  'an allocation pass that picks one framework of one role': comparing({ ...oneRole, ...oneOffer }),
  'the same, with a role for each': comparing({ ...ownRoles, ...oneOffer }),
  "a pass that has to try every framework's filter, in one role": comparing({ ...oneRole, ...allDeclined }),
  'the same, with a role for each framework': comparing({ ...ownRoles, ...allDeclined }),
  'a pass that offers every framework a reservation of its own': comparing({
    ...ownRoles,
    resources: reserved,
    refuseFor: 0,
    offers: (count) => count,
  }),
  'a launch whose ports are each an entry': growing(8000, 'ports', launchWithPorts),
  'createVolume, over and over': growing(
    2000,
    'volumes',
    creatingVolumes(() => 'db'),
  ),
  'the same, with a role for each volume': growing(
    2000,
    'volumes',
    creatingVolumes((index) => `role${index}`),
  ),
};
