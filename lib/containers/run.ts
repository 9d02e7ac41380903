import { hostname } from 'node:os';
import { cgroupsBeneath } from '../cgroup/cgroups.js';
import { membershipOf } from '../cgroup/membership.js';
import { newOwnedName } from '../cgroup/owned-names.js';
import {
  namedRoot,
  openParentCgroups,
  type ParentCgroups,
  type SiteOptions,
  withoutCgroups,
} from '../cgroup/parent-cgroups.js';
import { runCgroupName } from '../cgroup/run-names.js';
import { asIsometerError, codeOf, IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { ignore, keepingAlive } from '../common/promises.js';
import type { GpuOptions } from '../isolators/gpu/options.js';
import { type PeakRssPlan, planned, runPlan } from '../isolators/plan.js';
import { createIsolators } from '../isolators/registry.js';
import type { Launcher } from '../launcher/launcher.js';
import type { Word } from '../launcher/protocol.js';
import { DEFAULT_EVENTS } from '../perf/index.js';
import { TIME_LIMITS } from '../resources/limits.js';
import { Container, type ContainerObserver } from './container.js';
import { Pipes } from './pipes.js';
import type { ProcessListener } from './run-processes.js';
import { type RunResult, toRunResult } from './run-result.js';
import { RunStreams, STREAM_OPTIONS, type StreamOptions } from './run-streams.js';
import { spawnLauncherFor, start } from './start.js';
import { resolveUser } from './user.js';
import { parseWorkload, WORKLOAD_OPTIONS, type WorkloadOptions, type WorkloadSpec } from './workload-spec.js';

export interface RunOptions extends WorkloadOptions, StreamOptions, SiteOptions {
  /** Ends the workload: SIGTERM, then SIGKILL after `limits.killGrace`. `run` then rejects with an AbortError. */
  signal?: AbortSignal;
  /** How `limits.gpus` are chosen and enforced. */
  gpu?: GpuOptions;
  /** Adds `processTable` to the result: a row for each process, with its command line and what it used. */
  processTable?: boolean;
  /** `false` leaves the command lines of `processTable` unread, since they can hold secrets. */
  processArguments?: boolean;
}

const PROCESS_OPTIONS = ['processTable', 'processArguments'] as const;
const RUN_OPTIONS = [
  ...WORKLOAD_OPTIONS,
  ...STREAM_OPTIONS,
  ...PROCESS_OPTIONS,
  'cgroup',
  'cgroupRoot',
  'signal',
  'gpu',
];

/** What the CLI and `bench` may choose beyond the options of `run`. */
export interface RunSetup extends Pick<WorkloadSpec, 'addedEnv' | 'inherited'> {
  /** How peak resident memory is found when the options name no `interval`. It is sampled by default. */
  readonly peakRss?: PeakRssPlan;
  /** `false` leaves pressure stall times unread. */
  readonly pressure?: boolean;
  readonly observers?: readonly ContainerObserver[];
  /** Any of these has the processes watched, with or without `processTable`. One watch serves them all. */
  readonly processListeners?: readonly ProcessListener[];
}

/** A workload that has started. */
export interface ActiveRun {
  readonly container: Container;
  readonly result: Promise<RunResult>;
}

function aborted(signal: AbortSignal, result?: RunResult): IsometerError {
  const error = new IsometerError('ABORT_ERR', 'the run was aborted', { cause: signal.reason });
  return Object.assign(error, { name: 'AbortError', result });
}

/** The launcher notes the start on the monotonic clock. It gives 0 if it was killed first. */
function wallTimeOf(monotonicNanos: number): string {
  const ageMs = monotonicNanos && (Number(process.hrtime.bigint()) - monotonicNanos) / 1e6;
  return new Date(Date.now() - Math.round(ageMs)).toISOString();
}

async function launch(
  spec: WorkloadSpec,
  options: RunOptions,
  nextLauncher: () => Promise<Launcher>,
  warn: (message: string) => void,
  { peakRss, pressure = true, observers }: RunSetup & { peakRss: PeakRssPlan },
) {
  const { allotment, rootfs, events = DEFAULT_EVENTS, sampleIntervalMs: intervalMs } = spec;
  const plan = runPlan(
    intervalMs ? { method: 'sampled-rss', intervalMs } : peakRss,
    Object.keys(allotment.limits).some((key) => !TIME_LIMITS.includes(key)),
    pressure,
  );
  const info = { id: 'run', ...planned(plan), allotment, rootfs, events };
  const isolators = createIsolators({ gpu: options.gpu }, warn);
  const wanted = [
    ...isolators.flatMap((isolator) => isolator.controllers?.(info) ?? []),
    ...(observers ?? []).flatMap(({ controllers = [] }) => controllers),
  ];
  const user = options.user === undefined ? undefined : await resolveUser(options.user);

  const launchBeneath = async ({ parents, obstacles, thawTarget }: ParentCgroups) => {
    const command = spec.command.map(String);
    const name = runCgroupName(newOwnedName(), command[0] ?? '');
    const membership = membershipOf(cgroupsBeneath(parents, name, wanted), [], false);
    const container = new Container({
      info: { ...info, obstacles },
      command,
      membership,
      isolators,
      observers,
      warn,
      thawTarget,
    });
    container.user = user;
    await container.launch(() => start(container, spec, { launcher: nextLauncher() }));
    return container;
  };

  const parentCgroups = await openParentCgroups(options, wanted);
  try {
    return await launchBeneath(parentCgroups);
  } catch (error) {
    if (codeOf(error) !== 'CGROUP_FAILED' || namedRoot(options)) throw error;
    // It can be measured without cgroups. A limit that needs one is still refused, now with this reason.
    warn(`measured without cgroups: ${messageOf(error)}`);
    return launchBeneath(withoutCgroups(messageOf(error)));
  }
}

/** Spawns a launcher at once, so that it starts up while `use` prepares the container. An unused one is removed. */
async function withHeadStart<T>(
  spec: WorkloadSpec,
  { descriptors }: RunStreams,
  use: (next: () => Promise<Launcher>) => Promise<T>,
): Promise<T> {
  const unused = [spawnLauncherFor(spec, descriptors)];
  try {
    return await use(() => unused.pop() ?? spawnLauncherFor(spec, descriptors));
  } catch (error) {
    const spare = await unused.pop()?.catch(ignore);
    await spare?.remove().catch(ignore);
    await new Pipes(spare?.pipes).close();
    throw error;
  }
}

function wantsProcesses(options: RunOptions, { processListeners = [] }: RunSetup): boolean {
  for (const name of PROCESS_OPTIONS)
    if (typeof (options[name] ?? false) !== 'boolean')
      throw invalidArgument(`${name} must be true or false.`);
  return options.processTable === true || processListeners.length > 0;
}

async function processObserver(options: RunOptions, { processListeners: listeners = [] }: RunSetup) {
  const { RunProcesses } = await import('./run-processes.js');
  const keepsRows = options.processTable === true;
  return new RunProcesses({ keepsRows, readsArguments: options.processArguments !== false, listeners });
}

/** `run` in two halves, for callers that signal or observe the workload. */
export async function startRun(
  command: readonly Word[],
  options: RunOptions = {},
  setup: RunSetup = {},
): Promise<ActiveRun> {
  checkOptionNames(options, RUN_OPTIONS, 'the options of run');
  const spec = { ...parseWorkload(command, options), addedEnv: setup.addedEnv, inherited: setup.inherited };
  const streams = new RunStreams(options);
  const { signal } = options;
  if (signal != null && typeof signal.addEventListener !== 'function')
    throw invalidArgument("signal must be an AbortSignal, such as an AbortController's .signal.");
  const processes = wantsProcesses(options, setup) ? await processObserver(options, setup) : undefined;
  // The watch begins first, so that a recording does not open with the wait for BPF to load.
  const observers = processes ? [processes, ...(setup.observers ?? [])] : setup.observers;
  const peakElsewhere = processes && (() => processes.peakRssBytes);
  const peakRss = setup.peakRss ?? { method: 'sampled-rss', intervalMs: 'adaptive', peakElsewhere };
  if (signal?.aborted) throw aborted(signal);

  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message);
  const releaseStreams = streams.catchErrors(warn);
  // Undoing a failed launch waits for the launcher, which alone would not keep this process alive.
  const container = await keepingAlive(
    withHeadStart(spec, streams, (next) =>
      launch(spec, options, next, warn, { ...setup, observers, peakRss }),
    ),
  ).catch((error) => {
    releaseStreams();
    throw asIsometerError(error, 'LAUNCH_FAILED', 'cannot launch the command');
  });
  const startedAt = wallTimeOf(container.supervisor.progress.startedNanos);
  processes?.start(container.setup.command, container.supervisor.progress.startedNanos);
  const abort = () => container.supervisor.terminate({ gently: true });
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);

  const finish = async () => {
    const [{ termination, failure }, output] = await Promise.all([
      container.outcome,
      streams.connect(container.pipes, container.outcome, warn),
    ]).finally(releaseStreams);
    signal?.removeEventListener('abort', abort);
    if (failure) warn(failure.message);
    // The container skips its isolators' cleanup if some processes could not be killed, but a run must still do it.
    if (container.supervisor.exit?.survivors) await container.isolators.cleanup();
    const details = {
      command: [...container.setup.command],
      startedAt,
      host: hostname(),
      limits: spec.allotment.limits,
      warnings,
    };
    const result = Object.assign(
      toRunResult(termination, details, container.supervisor.exit?.setUpNanos),
      output,
    );
    processes?.finish(result, container.supervisor.exit?.setUpNanos);
    if (signal?.aborted) throw aborted(signal, result);
    return result;
  };
  return { container, result: keepingAlive(finish()) };
}

/**
 * Runs a command and reports what it, and everything that it started, used. It resolves however the command
 * ends, and rejects only if the command could not be started or `signal` aborted it.
 */
export async function run(command: readonly string[], options?: RunOptions): Promise<RunResult> {
  return (await startRun(command, options)).result;
}
