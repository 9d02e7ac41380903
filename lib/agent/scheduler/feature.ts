import { Broker } from '../../broker/broker.js';
import { defineFeature } from '../feature.js';
import { sendJson } from '../http/exchange.js';
import { operatorCalls } from './operator-calls.js';
import { SCHEDULER_OPTIONS } from './options.js';
import { schedulerRoute } from './route.js';
import { describeState } from './state.js';
import { Subscriptions } from './subscriptions.js';

function snapshotOf(broker: Broker): Record<string, number | undefined> {
  // The core counts standalone containers too.
  const { 'slave/executors_terminated': _, 'slave/container_launch_errors': __, ...keys } = broker.metrics();
  // Only tasks are given disk.
  return {
    ...keys,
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
    });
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
      snapshot: () => snapshotOf(broker),
      ownerOf: (containerId) => broker.ownerOf(containerId),
      close: () => broker.close(),
    };
  },
});
