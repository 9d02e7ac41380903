// A victim of the crash test: it makes the calls that come on its standard input, on a Containerizer or a Broker.
import { existsSync, readFileSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';

/** At once, so that a kill cannot fall between a call's return and its answer by more than this write. */
const say = (message) => writeSync(1, `${JSON.stringify(message)}\n`);
const statusOf = (termination) => termination?.signal ?? termination?.exitCode ?? null;

async function openOwner({ Containerizer }, { workDir, limited }) {
  const owner = new Containerizer({ workDir }).on('warning', (warning) => say({ warning }));
  const { running, damaged } = await owner.recover();
  const allotment = (size) => ({ limits: limited ? { pids: size } : { timeout: size * 1000 } });
  const tell = (id) => (termination) =>
    void (termination && say({ ended: id, status: statusOf(termination) }));
  /** Ours, and the kernel's. */
  const limitsOf = async (id) => {
    const { limits, cgroups } = await owner.status(id);
    const files = cgroups.map((path) => `${path}/pids.max`).filter(existsSync);
    return limited ? [limits.pids, Number(readFileSync(files[0], 'utf8'))] : [limits.timeoutSeconds];
  };
  return {
    survey: () => ({ running, damaged }),
    limitsOf,
    launch: async (id, command) => {
      await owner.launch(id, { command, ...(!id.includes('.') && allotment(500)) });
      return true;
    },
    update: (id, size) => owner.update(id, allotment(size)),
    wait: (id) => owner.wait(id).then(tell(id)),
    destroy: (id) => owner.destroy(id).then(tell(id)),
    remove: (id) => owner.remove(id),
    close: () => owner.close(),
  };
}

async function openBroker({ Broker }, { workDir, limited }) {
  const broker = await Broker.open({
    workDir,
    resources: 'cpus:100;mem:100000;disk(web):100000',
    isolation: limited ? undefined : 'posix/cpu,posix/mem',
    allocationInterval: 10,
  });
  broker.on('warning', (warning) => say({ warning }));
  const { tasks, total } = broker.state();
  const survey = {
    running: tasks.filter(({ state }) => state === 'TASK_RUNNING').map(({ id }) => id),
    damaged: [],
    volumes: broker.volumes().map(({ id, sizeBytes }) => ({ id, size: sizeBytes / 2 ** 20 })),
    reserved: Math.round(total.filter(({ reservation }) => reservation).amount('cpus') * 1000),
  };
  const framework = await broker.subscribe({ name: 'churn', id: 'churn', role: 'db', failoverTimeout: '1h' });

  const offers = new Map();
  const states = new Map();
  let waiters = [];
  const until = async (condition) => {
    while (!condition()) await new Promise((resolve) => waiters.push(resolve));
  };
  const changed = () => {
    for (const wake of waiters) wake();
    waiters = [];
  };
  framework.on('offer', ({ offer }) => offers.set(offer.id, offer) && changed());
  framework.on('rescind', ({ offerId }) => offers.delete(offerId));
  framework.on('update', ({ status }) => {
    const { taskId: id, terminal, termination, sandbox } = status;
    const why = `${status.state}: ${status.message}`;
    say(terminal ? { ended: id, status: statusOf(termination), why, sandbox } : { placed: id, sandbox });
    states.set(id, terminal ? 'ended' : status.state);
    changed();
  });
  const hasRoom = () => [...offers.values()].some(({ resources }) => resources.find({ cpus: 1, mem: 64 }));
  const isKnown = (id) => broker.state().tasks.some((task) => task.id === id);
  const wait = (id) => until(() => states.get(id) === 'ended' || !isKnown(id));
  return {
    survey: () => survey,
    launch: async (id, command) => {
      while (!hasRoom()) await until(hasRoom);
      const pooled = [...offers.keys()];
      offers.clear();
      const tasks = [{ id, command, resources: 'cpus:0.1;mem:64' }];
      await framework.accept(pooled, [{ type: 'launch', tasks }], { refuseFor: 0 });
      await until(() => ['TASK_RUNNING', 'ended'].includes(states.get(id)));
      return states.get(id) === 'TASK_RUNNING';
    },
    wait,
    destroy: async (id) => {
      if (isKnown(id)) await framework.kill(id);
      await wait(id);
    },
    createVolume: async (id, size) => void (await broker.createVolume({ role: 'web', id, size })),
    destroyVolume: (id) => broker.destroyVolume({ role: 'web', id }),
    reserve: async () => void (await broker.reserve('cpus(web):0.001')),
    close: () => broker.close(),
  };
}

export async function serve(library, setup) {
  const calls = await (setup.victim === 'broker' ? openBroker : openOwner)(library, setup);
  say({ ready: true });
  for await (const line of createInterface({ input: process.stdin })) {
    const { number, call, args } = JSON.parse(line);
    Promise.resolve(calls[call](...args)).then(
      (value) => say({ number, value }),
      (error) => say({ number, error: error.message }),
    );
  }
}
