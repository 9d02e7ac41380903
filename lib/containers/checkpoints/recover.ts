import { stat } from 'node:fs/promises';
import { cgroupsBeneath } from '../../cgroup/cgroups.js';
import { withDeadline } from '../../common/deadline.js';
import { IsometerError, messageOf } from '../../common/errors.js';
import { allSettledOrThrow, ignore } from '../../common/promises.js';
import type { Isolator, Warn } from '../../isolators/isolator.js';
import { containerPlan, planned } from '../../isolators/plan.js';
import { Container } from '../container.js';
import type { ContainerizerContext } from '../context.js';
import { parentOf } from '../ids.js';
import { IsolatorChain } from '../isolator-chain.js';
import type { ContainerRegistry } from '../registry.js';
import type { RecoveryFinding, Survivor } from './inspect.js';
import { type FoundLauncher, findLaunchers, killLauncher } from './launchers.js';
import { idsWithCgroups, removeRemains } from './orphans.js';
import type { WorkDirectory } from './work-directory.js';

/** Orphans that take longer to remove are left to it in the background. */
const ORPHAN_WAIT_MS = 5000;

/** What `recover` found, by container id. */
export interface RecoveryReport {
  readonly running: readonly string[];
  /** `wait` gives the termination of each. */
  readonly ended: readonly string[];
  /** Launches that were cut short, and containers that have lost their checkpoint. They were removed. */
  readonly orphans: readonly string[];
  /** The checkpoint is unreadable, or the launcher does not answer. Left as they are, and running if they were. `remove` gives one up. */
  readonly damaged: readonly { readonly id: string; readonly reason: string }[];
  readonly warnings: readonly string[];
}

export const NOTHING_RECOVERED: RecoveryReport = {
  running: [],
  ended: [],
  orphans: [],
  damaged: [],
  warnings: [],
};

/** Parents come before their children. */
type Findings = Map<string, RecoveryFinding>;

async function inspectAll(
  context: ContainerizerContext,
  work: WorkDirectory,
  findings: Findings,
  warn: Warn,
) {
  const beneath = async (parent?: string): Promise<void> => {
    const visit = async (id: string) => {
      const { inspect } = await import('./inspect.js');
      findings.set(id, await context.pacer.run(() => inspect(work, id, findings.get(parent ?? ''), warn)));
      await beneath(id);
    };
    await allSettledOrThrow((await work.list(parent)).map(visit));
  };
  await beneath();
}

/** Adds the containers that have cgroups or a launcher, but no runtime directory. Returns those launchers. */
async function findUnrecorded(context: ContainerizerContext, work: WorkDirectory, findings: Findings) {
  const add = (id: string) => findings.has(id) || findings.set(id, { kind: 'orphan' });
  const { parents } = context.cgroup.asParent;
  for (const root of idsWithCgroups(parents)) {
    add(root);
    if (findings.get(root)?.kind === 'damaged') continue;
    for (const id of idsWithCgroups(cgroupsBeneath(parents, root, []), root)) add(id);
  }
  // Nothing has been launched here.
  if (!(await stat(`${work.path}/sandboxes`).catch(ignore))) return [];
  const known = [...findings.values()].map((found) =>
    found.kind === 'survivor' ? found.launcherPid : undefined,
  );
  const strays = (await findLaunchers(work, new Set(known))).filter(({ isStray }) => isStray);
  for (const { id } of strays) add(id);
  return strays;
}

function rebuild(
  context: ContainerizerContext,
  { checkpoint, membership, exit }: Survivor,
  parent: Container | undefined,
) {
  const { id, command, allotment, events, rootfs, pid, startTicks, startedNanos } = checkpoint;
  const container = new Container({
    ...context.setupFor(id),
    info: { id, allotment, events, rootfs, ...planned(containerPlan()) },
    command,
    membership,
    parent,
    gpus: checkpoint.gpus,
    // An isolator that was enabled since knows nothing of this container.
    isolators: context.isolators.filter(({ name }) => checkpoint.isolators.includes(name)),
  });
  container.user = checkpoint.user;
  if (!parent) context.noteParentsOf(membership.cgroups);
  container.supervisor.progress = { pid, startTicks, startedNanos };
  if (exit) container.supervisor.takeOver(exit);
  return container;
}

async function recoverIsolators(
  context: ContainerizerContext,
  containers: readonly Container[],
  orphans: readonly string[],
) {
  const recoverOne = async (isolator: Isolator) => {
    const its = containers.filter(({ setup }) => setup.isolators.includes(isolator));
    const states = its.map(({ info, supervisor }) => ({ ...info, pid: supervisor.progress.pid }));
    try {
      await isolator.recover?.(
        states,
        orphans.filter((id) => isolator.supportsNesting || !parentOf(id)),
      );
    } catch (cause) {
      throw new IsometerError(
        'RECOVERY_FAILED',
        `isolator ${isolator.name} cannot recover: ${messageOf(cause)}`,
        { cause },
      );
    }
  };
  await allSettledOrThrow(context.isolators.map(recoverOne));
}

/** Resolves once one that has ended is destroyed, or an update that was cut short is finished. */
async function resume(container: Container, found: Survivor, warn: Warn): Promise<void> {
  const { launcher, launcherPid, exit, checkpoint, termination } = found;
  if (launcher) container.supervisor.attach(launcher, launcherPid);
  else if (!exit) container.supervisor.takeOver();
  container.resume(found);
  // A parent destroys its children, so all must be resumed before any is destroyed.
  await Promise.resolve();
  const hasLostParent = parentOf(container.id) !== undefined && !container.setup.parent;
  if (exit || termination || hasLostParent) await container.destroy();
  else if (checkpoint.pending)
    await container.finishUpdate(checkpoint.pending).catch((error) => warn(messageOf(error)));
}

async function removeOrphan(
  context: ContainerizerContext,
  work: WorkDirectory,
  registry: ContainerRegistry,
  id: string,
): Promise<void> {
  await removeRemains(work, id, context.cgroupsAbove(id, registry));
  const isolators = context.isolators.filter(({ supportsNesting }) => supportsNesting || !parentOf(id));
  const failures = await new IsolatorChain(id, isolators, context.warn).cleanup();
  if (failures.length > 0) throw new Error(failures.join('; '));
}

/** Fills `registry` from the work directory. If it throws, every container is as it was, and the registry is empty. */
export async function recover(
  context: ContainerizerContext,
  work: WorkDirectory,
  registry: ContainerRegistry,
): Promise<RecoveryReport> {
  const warnings: string[] = [];
  const warn = (message: string) => {
    warnings.push(message);
    context.warn(message);
  };
  const findings: Findings = new Map();
  const idsOf = (kind: RecoveryFinding['kind']) =>
    [...findings].flatMap(([id, found]) => (found.kind === kind ? [id] : []));
  const containers = new Map<string, Container>();
  let strays: FoundLauncher[];
  try {
    await inspectAll(context, work, findings, warn);
    strays = await findUnrecorded(context, work, findings);
    for (const [id, found] of findings) {
      if (found.kind === 'survivor')
        containers.set(id, rebuild(context, found, containers.get(parentOf(id) ?? '')));
    }
    await recoverIsolators(context, [...containers.values()], idsOf('orphan'));
  } catch (error) {
    for (const found of findings.values()) if (found.kind === 'survivor') found.launcher?.detach();
    throw error;
  }

  const damaged: { id: string; reason: string }[] = [];
  const resumed: Promise<unknown>[] = [];
  registry.makeRoomFor(findings.size);
  for (const [id, found] of findings) {
    const container = containers.get(id);
    if (found.kind === 'finished') registry.addFinished({ termination: found.termination });
    if (found.kind === 'damaged') damaged.push({ id, reason: found.reason });
    if (found.kind !== 'survivor' || !container) continue;
    registry.add(container);
    resumed.push(resume(container, found, warn));
  }
  for (const { id, reason } of damaged) registry.damaged.set(id, reason);
  const remove = (id: string, how: () => Promise<void>) =>
    registry.tidy(id, () =>
      how().catch((error) => warn(`cannot remove the orphan "${id}": ${messageOf(error)}`)),
    );
  const removals = [
    ...strays.map((stray) => remove(stray.id, () => killLauncher(stray))),
    ...idsOf('orphan').map((id) => remove(id, () => removeOrphan(context, work, registry, id))),
  ];
  await Promise.all(resumed);
  await withDeadline(Promise.all(removals), ORPHAN_WAIT_MS, 'removing orphans').catch(ignore);

  const known = [...idsOf('survivor'), ...idsOf('finished')].sort();
  const isRunning = (id: string) => containers.get(id)?.state === 'running';
  const ended = known.filter((id) => !isRunning(id));
  return { running: known.filter(isRunning), ended, orphans: idsOf('orphan').sort(), damaged, warnings };
}
