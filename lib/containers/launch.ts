import { constants } from 'node:fs';
import { type FileHandle, lstat, open } from 'node:fs/promises';
import { cgroupsBeneath } from '../cgroup/cgroups.js';
import { commandsToEnableControllers, membershipOf } from '../cgroup/membership.js';
import { IsometerError, invalidArgument } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { containerPlan, planned } from '../isolators/plan.js';
import type { Command } from '../launcher/protocol.js';
import type { Descriptor } from '../native/launcher.js';
import { Container } from './container.js';
import type { ContainerizerContext } from './context.js';
import { cgroupNameOf, parentOf } from './ids.js';
import type { LaunchSpec } from './launch-config.js';
import type { ContainerRegistry } from './registry.js';
import type { LaunchSandbox } from './sandbox.js';
import { spawnLauncherFor, start } from './start.js';
import { resolveUser } from './user.js';

function findParent(id: string, registry: ContainerRegistry): Container | undefined {
  const parentId = parentOf(id);
  if (parentId === undefined) return undefined;
  const parent = registry.live.get(parentId);
  if (parent?.state === 'running') return parent;
  const advice = parent
    ? `is ${parent.state}`
    : 'does not exist. A dot in an id nests a container in another';
  throw new IsometerError('UNKNOWN_CONTAINER', `cannot launch "${id}": its parent "${parentId}" ${advice}.`);
}

function createContainer(
  context: ContainerizerContext,
  registry: ContainerRegistry,
  id: string,
  spec: LaunchSpec,
): Container {
  const parent = findParent(id, registry);
  const { allotment, events, sampleIntervalMs, ownsCgroups } = spec;
  const info = {
    id,
    allotment,
    events,
    rootfs: spec.rootfs ?? parent?.info.rootfs,
    ...planned(containerPlan(sampleIntervalMs)),
    obstacles: context.cgroup.asParent.obstacles,
  };
  const isolators = context.isolators.filter(
    ({ supportsNesting }) => !parent || supportsNesting === true || (supportsNesting && ownsCgroups),
  );
  if (events?.length && !isolators.some(({ name }) => name === 'cgroups/perf_event')) {
    throw invalidArgument(
      'events: they need the cgroups/perf_event isolator, and a nested container needs shareCgroups: false.',
    );
  }
  const wanted = isolators.flatMap((isolator) => isolator.controllers?.(info) ?? []);
  const cgroups = ownsCgroups
    ? cgroupsBeneath(context.cgroupsAbove(id, registry), cgroupNameOf(id), wanted)
    : {};
  const membership = membershipOf(cgroups, parent?.setup.membership.homes ?? [], !parent);
  return new Container({
    ...context.setupFor(id),
    info,
    command: spec.command.map(String),
    membership,
    isolators,
    parent,
  });
}

/** Opens a named pipe for blocking writes, without waiting for a reader that may have gone. */
async function openFifo(path: string): Promise<FileHandle> {
  if (!(await lstat(path).catch(ignore))?.isFIFO())
    throw invalidArgument(`${path} is not a named pipe that this process can reach.`);
  const reader = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  return open(`/proc/self/fd/${reader.fd}`, constants.O_WRONLY).finally(() => reader.close());
}

async function startInSandbox(
  context: ContainerizerContext,
  container: Container,
  spec: LaunchSpec,
  sandbox: LaunchSandbox | undefined,
) {
  const { parent, journal } = container.setup;
  const logsStderr = journal && spec.stdio[2] === undefined && spec.fifos?.stderr === undefined;
  const logs: FileHandle[] = [];
  const descriptorFor = async (index: number, logName?: 'stdout' | 'stderr'): Promise<Descriptor> => {
    const chosen = spec.stdio[index];
    if (chosen !== undefined || !sandbox || !logName) return chosen ?? 'ignore';
    const fifo = spec.fifos?.[logName];
    const log = await (fifo === undefined ? sandbox.openLog(logName, container.user) : openFifo(fifo));
    logs.push(log);
    return log.fd;
  };
  try {
    const stdio = [
      await descriptorFor(0),
      await descriptorFor(1, 'stdout'),
      await descriptorFor(2, 'stderr'),
    ];
    const preamble: Command[] = [
      ...context.cgroup.commandsToMoveLauncher(),
      ...(parent && spec.ownsCgroups ? commandsToEnableControllers(parent.info.cgroups) : []),
      ...(logsStderr ? [['make-pipe', journal.stderr.pipe, 2] satisfies Command] : []),
    ];
    await start(container, spec, {
      launcher: spawnLauncherFor(spec, stdio),
      sandbox: sandbox?.path,
      preamble,
    });
  } finally {
    await Promise.all(logs.map((log) => log.close()));
  }
}

/** Puts a new container in the registry at once, and launches it. A launch that fails leaves nothing behind. */
export function launch(
  context: ContainerizerContext,
  registry: ContainerRegistry,
  id: string,
  spec: LaunchSpec,
): Container {
  const { work } = context;
  const container = createContainer(context, registry, id, spec);
  const sandbox = work?.sandboxToLaunch(id);
  registry.add(container);

  const steps = async () => {
    await registry.tidied(id);
    await work?.makeRuntime(id);
    container.isolators.checkEnforced(spec.allotment.limits);
    container.user = spec.user === undefined ? container.setup.parent?.user : await resolveUser(spec.user);
    await sandbox?.make(container.user);
    await startInSandbox(context, container, spec, sandbox);
  };
  container.launched = container.launch(steps).catch(async (error) => {
    // A listener may have launched the id again already.
    if (registry.live.has(id)) throw error;
    await Promise.all([registry.forget(id), sandbox && registry.tidy(id, () => sandbox.undo())]);
    throw error;
  });
  return container;
}
