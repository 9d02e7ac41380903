import { messageOf } from '../common/errors.js';
import { Containerizer } from '../containers/containerizer.js';
import { parentOf } from '../containers/ids.js';
import type { Configuration } from './config/load.js';
import { makeDirectories } from './config/locations.js';
import type { AgentAddress, AgentContext, AgentFeature, RunningFeature } from './feature.js';
import { send, sendJson } from './http/exchange.js';
import { readJson } from './http/json-body.js';
import { Listeners } from './http/listeners.js';
import { Router } from './http/router.js';
import { Streams } from './http/streams.js';
import type { Logger } from './log.js';
import { containerCalls } from './mesos/container-calls.js';
import { operatorRoute } from './mesos/operator-api.js';
import { Terminations } from './terminations.js';

export interface Agent {
  readonly address: AgentAddress;
  /** Leaves the containers running. */
  close(): Promise<void>;
}

/** Resolves once it has recovered its containers and is serving. */
export async function startAgent(
  { config, credentials }: Configuration,
  features: readonly AgentFeature[],
  log: Logger,
): Promise<Agent> {
  const { workDir, isolation, cgroup, cgroupRoot, perfEvents, perfInterval, perfDuration } = config;
  const containerizer = new Containerizer({
    workDir,
    isolation,
    cgroup,
    cgroupRoot,
    capCpuRequests: config.cgroupsEnableCfs,
    limitSwap: config.cgroupsLimitSwap,
    perf: perfEvents ? { events: perfEvents, interval: perfInterval, duration: perfDuration } : undefined,
  });
  const router = new Router(log, config.clientTimeout);
  const listeners = new Listeners(config, router, log);
  const streams = new Streams(config, ({ request }) =>
    log.warn('dropped a client that stopped reading', { path: request.url?.split('?')[0] }),
  );
  const terminations = new Terminations(workDir, containerizer, log);
  const running: RunningFeature[] = [];
  const close = async () => {
    router.stop();
    for (const part of [...running.toReversed(), containerizer, terminations, listeners]) {
      try {
        await part.close?.();
      } catch (error) {
        log.error('cannot close cleanly', { error: messageOf(error) });
      }
    }
  };
  try {
    makeDirectories(config);
    const address = await listeners.open(credentials);
    const recovery = await containerizer.recover();
    const context: AgentContext = {
      config,
      log,
      containerizer,
      recovery,
      address,
      ownerOf: (id) => running.map((each) => each.ownerOf?.(id.split('.')[0] ?? id)).find(Boolean),
      readJson: (exchange) => readJson(exchange, config.maxBodySize),
      openStream: (exchange, headers) => streams.open(exchange, headers),
    };
    for (const feature of features) running.push(await feature.start(context, config));
    for (const id of [...recovery.running, ...recovery.ended])
      if (!parentOf(id) && !context.ownerOf(id)) terminations.follow(id);
    const calls = [
      containerCalls(context, terminations, () => {}),
      ...running.map((each) => each.calls ?? {}),
    ];
    router.serve([
      { method: 'GET', path: '/health', access: 'read', handle: ({ response }) => send(response, 200) },
      {
        method: 'GET',
        path: '/metrics/snapshot',
        access: 'read',
        handle: ({ response }) =>
          sendJson(response, Object.assign({}, ...running.map((each) => each.snapshot?.()))),
      },
      operatorRoute(context, new Map(calls.flatMap(Object.entries))),
      ...running.flatMap((each) => each.routes ?? []),
    ]);
    log.info('ready', { ...address, workDir, pid: process.pid });
    return { address, close };
  } catch (error) {
    await close();
    throw error;
  }
}
