import { messageOf } from '../common/errors.js';
import { Containerizer } from '../containers/containerizer.js';
import { parentOf, rootOf } from '../containers/ids.js';
import { ensureCgroupRoot } from './cgroup-root.js';
import type { Configuration } from './config/load.js';
import { makeDirectories } from './config/locations.js';
import { coreRoutes } from './core-routes.js';
import type { AgentAddress, AgentContext, AgentFeature, RunningFeature } from './feature.js';
import { containerizerOptions, totalResources } from './host.js';
import { readJson } from './http/json-body.js';
import { Listeners } from './http/listeners.js';
import { Router } from './http/router.js';
import { Streams } from './http/streams.js';
import { logContainers, logRecovery } from './lifecycle-log.js';
import type { Logger } from './log.js';
import { SandboxCollector } from './sandbox-collector.js';
import { Terminations } from './terminations.js';

export interface Agent {
  readonly address: AgentAddress;
  /** Leaves the containers running. */
  close(): Promise<void>;
}

type Closable = Pick<RunningFeature, 'close'>;

async function closeAll(parts: readonly Closable[], log: Logger): Promise<void> {
  for (const part of parts.toReversed()) {
    try {
      await part.close?.();
    } catch (error) {
      log.error('cannot close cleanly', { error: messageOf(error) });
    }
  }
}

/** `own` is told of each part that will need closing. They are closed last first. */
async function assemble(
  { config, credentials }: Configuration,
  features: readonly AgentFeature[],
  log: Logger,
  own: <Part extends Closable>(part: Part) => Part,
): Promise<AgentAddress> {
  const containerizer = new Containerizer(containerizerOptions(config));
  const resources = await totalResources(config);
  const router = new Router(log, config.clientTimeout);
  const streams = new Streams(config, log);
  makeDirectories(config);
  const address = await own(new Listeners(config, router, log)).open(credentials);
  if (config.cgroup && config.cgroupRoot) own(await ensureCgroupRoot(config.cgroupRoot));
  // The containerizer lets go of the work directory, so those who write there close before it.
  own(containerizer);
  const terminations = own(new Terminations(config.workDir, containerizer, log));
  const sandboxes = own(new SandboxCollector(config, containerizer, log));
  const tally = { recoverySeconds: 0, launchErrors: 0, terminated: 0 };
  containerizer.on('terminated', ({ id }) => parentOf(id) ?? tally.terminated++);
  logContainers(containerizer, log);

  const began = performance.now();
  const recovery = await containerizer.recover();
  tally.recoverySeconds = Math.round(performance.now() - began) / 1000;
  logRecovery(recovery, tally.recoverySeconds, log);

  const running: RunningFeature[] = [];
  const context: AgentContext = {
    config,
    log,
    containerizer,
    recovery,
    address,
    resources,
    ownerOf: (id) => running.map((feature) => feature.ownerOf?.(rootOf(id))).find(Boolean),
    readJson: (exchange) => readJson(exchange, config.maxBodySize),
    openStream: (exchange, headers) => streams.open(exchange, headers),
  };
  for (const feature of features) running.push(own(await feature.start(context, config)));
  for (const id of [...recovery.running, ...recovery.ended]) {
    if (!parentOf(id) && !context.ownerOf(id)) terminations.follow(id);
  }
  await sandboxes.start((id) => context.ownerOf(id) !== undefined);
  own(router).serve([
    ...coreRoutes(context, { terminations, sandboxes, tally }, running),
    ...running.flatMap((feature) => feature.routes ?? []),
  ]);
  return address;
}

/** Resolves once it has recovered its containers and is serving. If it fails, what it opened is closed. */
export async function startAgent(
  configuration: Configuration,
  features: readonly AgentFeature[],
  log: Logger,
): Promise<Agent> {
  const parts: Closable[] = [];
  const close = () => closeAll(parts.splice(0), log);
  try {
    const address = await assemble(configuration, features, log, (part) => {
      parts.push(part);
      return part;
    });
    log.info('ready', { ...address, workDir: configuration.config.workDir, pid: process.pid });
    return { address, close };
  } catch (error) {
    await close();
    throw error;
  }
}
