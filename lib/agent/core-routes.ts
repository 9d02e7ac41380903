import { packageVersion } from '../common/package-version.js';
import { ignore } from '../common/promises.js';
import type { AgentContext, OperatorCall, RunningFeature } from './feature.js';
import { type Route, send, sendJson } from './http/exchange.js';
import { containerCalls } from './mesos/container-calls.js';
import { getContainersCall, listingRoutes } from './mesos/listings.js';
import { operatorRoute } from './mesos/operator-api.js';
import { type AgentCounters, coreSnapshot, snapshotRoute } from './mesos/snapshot.js';
import type { SandboxCollector } from './sandbox-collector.js';
import type { Terminations } from './terminations.js';

export interface CoreParts {
  readonly terminations: Terminations;
  readonly sandboxes: SandboxCollector;
  readonly tally: AgentCounters;
}

/** Mesos's routes, with the features' calls and snapshot keys joined to the core's. */
export function coreRoutes(
  context: AgentContext,
  { terminations, sandboxes, tally }: CoreParts,
  features: readonly RunningFeature[],
): Route[] {
  const version = packageVersion();
  const calls: Record<string, OperatorCall>[] = [
    containerCalls(context, terminations, () => tally.launchErrors++),
    { GET_CONTAINERS: getContainersCall(context) },
    ...features.map((feature) => feature.calls ?? {}),
  ];
  return [
    { method: 'GET', path: '/health', access: 'read', handle: ({ response }) => send(response, 200) },
    {
      method: 'GET',
      path: '/version',
      access: 'read',
      handle: ({ response }) => sendJson(response, { version }),
    },
    ...listingRoutes(context),
    snapshotRoute([
      () => coreSnapshot(context, tally, sandboxes.maxAgeMs),
      ...features.map((feature) => feature.snapshot?.bind(feature) ?? ignore),
    ]),
    operatorRoute(context, new Map(calls.flatMap(Object.entries))),
  ];
}
