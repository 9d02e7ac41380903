import { isMainThread } from 'node:worker_threads';
import { commandsToJoin } from '../cgroup/membership.js';
import { ignore } from '../common/promises.js';
import type { LaunchAdditions } from '../isolators/isolator.js';
import { commandsToInherit } from '../launcher/inherited.js';
import { Launcher } from '../launcher/launcher.js';
import type { Command } from '../launcher/protocol.js';
import type { Descriptor } from '../native/launcher.js';
import type { Container } from './container.js';
import { commandsToArrange } from './file-system.js';
import { Pipes } from './pipes.js';
import { environmentOf } from './user.js';
import { checkEnvironment, commandsToDescribe, type WorkloadSpec } from './workload-spec.js';

/** A command that ends within this time is not disturbed by our learning that it has started. */
const QUIET_START_NANOS = 5e6;

export interface StartOptions {
  /** From `spawnLauncherFor`. */
  readonly launcher: Promise<Launcher>;
  readonly sandbox?: string;
  /** For the launcher, before it makes the container's cgroups. */
  readonly preamble?: readonly Command[];
}

/** Inheriting is cheaper than reading process.env, and keeps bytes that are not UTF-8. A worker's is its own. */
const inheritsEnv = ({ env }: WorkloadSpec) => env === undefined && isMainThread;

export function spawnLauncherFor(spec: WorkloadSpec, stdio: readonly Descriptor[]): Promise<Launcher> {
  const launcher = Launcher.spawn({ stdio, inheritEnv: inheritsEnv(spec) });
  // Its failure is reported by `start`, which may come a while later.
  launcher.catch(ignore);
  return launcher;
}

/** The directories that are searched when a variable is unset. Adding to it must not drop them. */
const IMPLIED: NodeJS.Dict<string> = { PATH: '/bin:/usr/bin' };

/** The variables to set for a workload that has `inherited` already. */
function withAdditions(
  given: Readonly<Record<string, string>>,
  additions: readonly LaunchAdditions[],
  inherited: NodeJS.Dict<string>,
): Record<string, string> {
  const variables = { ...given };
  for (const { env = {}, searchPaths = {} } of additions) {
    Object.assign(variables, checkEnvironment(env));
    for (const [name, directories] of Object.entries(searchPaths)) {
      const searched = variables[name] ?? inherited[name] ?? IMPLIED[name];
      const value = [searched, ...directories].filter(Boolean).join(':');
      Object.assign(variables, checkEnvironment({ [name]: value }));
    }
  }
  return variables;
}

const withAncestors = (container?: Container): Container[] =>
  container ? [container, ...withAncestors(container.setup.parent)] : [];

/** Forks the workload so that our own scheduling policy and CPU mask do not change what its limits mean. */
function commandsToFork(container: Container): Command[] {
  const { info, allotment } = container;
  const lineage = withAncestors(container);
  const { cpus, cpuWeight } = allotment.limits;
  const mayLimitCpu = info.plan.cgroupLimits === 'resizable' || cpus || cpuWeight;
  const commands: Command[] = [];
  if (!info.plan.foreground) commands.push(['new-session']);
  if (mayLimitCpu && lineage.some((each) => each.info.cgroups.cpu)) commands.push(['reset-on-fork']);
  commands.push(['fork']);
  if (lineage.some((each) => each.allotment.limits.cpuset)) commands.push(['reset-affinity']);
  if (!info.cgroups.cpuacct) commands.push(['count-cpu']);
  return commands;
}

/** The steps of a launch. No instruction of the workload runs before every isolator has confined it. */
export async function start(
  container: Container,
  spec: WorkloadSpec,
  { launcher: spawning, sandbox, preamble = [] }: StartOptions,
) {
  const { supervisor, isolators, info, user, setup } = container;
  const inheritEnv = inheritsEnv(spec);
  const launcher = await spawning;
  supervisor.attach(launcher);
  container.pipes = new Pipes(launcher.pipes);
  // The launcher makes the cgroups, so that there is no moment at which nobody would remove them.
  const cgroupsMade = supervisor.request([
    ...preamble,
    ...container.standingOrders,
    ...commandsToJoin(setup.membership),
  ]);
  // Where no isolator writes to them, they are made while the isolators prepare.
  if (info.plan.cgroupLimits === 'none') cgroupsMade.catch(ignore);
  else await cgroupsMade;
  const additions = await isolators.prepare(info, () => container.proceed());

  container.proceed('isolating');
  const inherited = spec.env || inheritEnv ? {} : checkEnvironment(process.env);
  const env = { ...inherited, ...environmentOf(user), ...spec.env, ...spec.addedEnv };
  const mounts = additions.flatMap((each) => each.mounts ?? []);
  const commands = [
    ...(spec.inherited ? commandsToInherit(spec.inherited) : []),
    ...commandsToDescribe(spec, withAdditions(env, additions, inheritEnv ? process.env : {}), user),
    ...commandsToArrange({ rootfs: info.rootfs, sandbox, cwd: spec.cwd, mounts }),
    ...launcher.pipes.flatMap((pipe, fd): Command[] =>
      pipe && user ? [['chown', fd, user.uid, user.gid]] : [],
    ),
    ...commandsToFork(container),
  ];
  // Reading is planned while the launcher forks, when this thread has nothing else to do.
  const activated = cgroupsMade.then(() => isolators.activate(info));
  const [, { pid }] = await Promise.all([activated, supervisor.request(commands)]);
  container.watch();
  await isolators.isolate(pid);
  for (const observer of setup.observers ?? []) await observer.begin(container.target);
  await setup.journal?.save(container);

  container.proceed();
  // Pipes are served only once the launch is over, so a command that has any must not be kept waiting.
  const quiet = info.plan.foreground && launcher.pipes.length === 0;
  await supervisor.request([supervisor.timeoutCommand(), ['release', quiet ? QUIET_START_NANOS : 0]]);
}
