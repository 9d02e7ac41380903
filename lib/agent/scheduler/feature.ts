import { Broker } from '../../broker/broker.js';
import { memoryRefusal } from '../../broker/enforcement.js';
import { defineFeature } from '../feature.js';
import { sendJson } from '../http/exchange.js';
import { operatorCalls } from './operator-calls.js';
import { SCHEDULER_OPTIONS } from './options.js';
import { schedulerRoute } from './route.js';
import { describeState } from './state.js';
import { Subscriptions } from './subscriptions.js';

type Keys = Readonly<Record<string, number | undefined>>;

const LAUNCH_ERRORS = 'slave/container_launch_errors';

function snapshotOf(broker: Broker, core: Keys): Keys {
  const keys = broker.metrics();
  return {
    ...keys,
    // The core sees every container end, but only the launches that it made fail.
    'slave/executors_terminated': core['slave/executors_terminated'],
    [LAUNCH_ERRORS]: (core[LAUNCH_ERRORS] ?? 0) + (keys[LAUNCH_ERRORS] ?? 0),
    // Only tasks are given disk.
    'slave/disk_used': keys['master/disk_used'],
    'slave/disk_percent': keys['master/disk_percent'],
  };
}

/** The broker, behind Mesos's scheduler API. */
export const scheduler = defineFeature({
  name: 'scheduler',
  options: SCHEDULER_OPTIONS,
  async start(context, settings) {
    const { containerizer, config, resources, address, log } = context;
    const { allocationInterval, offerTimeout, weights, recoveryTimeout } = settings;
    const broker = await Broker.attach({
      containerizer,
      workDir: config.workDir,
      resources,
      allocationInterval,
      offerTimeout,
      weights,
      recoveryTimeout,
      diskCheckInterval: settings.containerDiskWatchInterval,
      keepSandboxes: config.gcDelay,
    });
    const { obstacle } = broker.enforcement.mem;
    if (obstacle && resources.amount('mem') > 0)
      log.warn('broker warning', { warning: memoryRefusal(obstacle) });
    broker.on('warning', (warning) => log.warn('broker warning', { warning }));
    return {
      routes: [
        schedulerRoute(context, new Subscriptions(context, broker, settings.heartbeatInterval)),
        {
          method: 'GET',
          path: '/state',
          access: 'read',
          handle: ({ response }) => sendJson(response, describeState(broker, address)),
        },
      ],
      calls: operatorCalls(context, broker),
      snapshot: (core) => snapshotOf(broker, core),
      ownerOf: (containerId) => broker.ownerOf(containerId),
      close: () => broker.close(),
    };
  },
});
