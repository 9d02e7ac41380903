import type { FileHandle } from 'node:fs/promises';
import { cgroupsBeneath, commandsToHandDown, place } from '../cgroup/placement.js';
import { IsometerError, invalidArgument } from '../common/errors.js';
import { containerPlan, planned } from '../isolators/plan.js';
import type { Command } from '../launcher/protocol.js';
import type { Descriptor } from '../native/launcher.js';
import { Container } from './container.js';
import { openFifo } from './fifo.js';
import type { Grounds } from './grounds.js';
import { cgroupNameOf, parentOf } from './ids.js';
import type { LaunchSpec } from './launch-config.js';
import type { Roster } from './roster.js';
import type { LaunchSandbox } from './sandbox.js';
import { spawnLauncherFor, start } from './start.js';
import { resolveUser } from './user.js';

function findParent(id: string, roster: Roster): Container | undefined {
  const parentId = parentOf(id);
  if (parentId === undefined) return undefined;
  const parent = roster.live.get(parentId);
  if (parent?.state === 'running') return parent;
  const advice = parent
    ? `is ${parent.state}`
    : 'does not exist. A dot in an id nests a container in another';
  throw new IsometerError('UNKNOWN_CONTAINER', `cannot launch "${id}": its parent "${parentId}" ${advice}.`);
}

function createContainer(grounds: Grounds, roster: Roster, id: string, spec: LaunchSpec): Container {
  const parent = findParent(id, roster);
  const { allotment, events, sampleIntervalMs, ownsCgroups } = spec;
  const info = {
    id,
    allotment,
    events,
    rootfs: spec.rootfs ?? parent?.info.rootfs,
    ...planned(containerPlan(sampleIntervalMs)),
    obstacles: grounds.enclosure.site.obstacles,
  };
  const isolators = grounds.isolators.filter(
    ({ supportsNesting }) => !parent || supportsNesting === true || (supportsNesting && ownsCgroups),
  );
  if (events?.length && !isolators.some(({ name }) => name === 'cgroups/perf_event')) {
    throw invalidArgument(
      'events: they need the cgroups/perf_event isolator, and a nested container needs shareCgroups: false.',
    );
  }
  const wanted = isolators.flatMap((isolator) => isolator.controllers?.(info) ?? []);
  const cgroups = ownsCgroups
    ? cgroupsBeneath(grounds.cgroupsAbove(id, roster), cgroupNameOf(id), wanted)
    : {};
  const placement = place(cgroups, parent?.setup.placement.homes ?? [], !parent);
  return new Container({
    ...grounds.setupFor(id),
    info,
    command: spec.command.map(String),
    placement,
    isolators,
    parent,
  });
}

async function startInSandbox(
  grounds: Grounds,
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
      ...grounds.enclosure.commandsToShelterLauncher(),
      ...(parent && spec.ownsCgroups ? commandsToHandDown(parent.info.cgroups) : []),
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

/** Puts a new container on the roster at once, and launches it. A launch that fails leaves nothing behind. */
export function launch(grounds: Grounds, roster: Roster, id: string, spec: LaunchSpec): Container {
  const { work } = grounds;
  const container = createContainer(grounds, roster, id, spec);
  const sandbox = work?.sandboxToLaunch(id);
  roster.add(container);

  const steps = async () => {
    await roster.tidied(id);
    await work?.makeRuntime(id);
    container.isolators.checkEnforced(spec.allotment.limits);
    container.user = spec.user === undefined ? container.setup.parent?.user : await resolveUser(spec.user);
    await sandbox?.make(container.user);
    await startInSandbox(grounds, container, spec, sandbox);
  };
  container.launched = container.launch(steps).catch(async (error) => {
    // A listener may have launched the id again already.
    if (roster.live.has(id)) throw error;
    await Promise.all([roster.forget(id), sandbox && roster.tidy(id, () => sandbox.undo())]);
    throw error;
  });
  return container;
}
