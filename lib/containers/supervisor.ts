import type { Cgroups } from '../cgroup/cgroups.js';
import { commandsToAdopt } from '../cgroup/membership.js';
import { defer, ignore } from '../common/promises.js';
import { Launcher } from '../launcher/launcher.js';
import { type Command, type ExitReport, type Notice, type Progress, toNanos } from '../launcher/protocol.js';
import { DEFAULT_KILL_GRACE_SECONDS, type ResolvedLimits } from '../resources/limits.js';

export const NEVER_STARTED: ExitReport = { startedNanos: 0, leftovers: 0, survivors: 0 };

interface SupervisedContainer {
  readonly cgroups: Cgroups;
  /** Sent to each launcher that takes over. */
  readonly standingOrders: readonly Command[];
  limits(): ResolvedLimits;
}

const graceNanosOf = ({ killGraceSeconds = DEFAULT_KILL_GRACE_SECONDS }: ResolvedLimits) =>
  toNanos(killGraceSeconds);

/** Whatever killed a launcher may have left the host short of memory or processes for a while. */
async function spawnPatiently(): Promise<Launcher> {
  for (;;) {
    const launcher = await Launcher.spawn().catch(ignore);
    if (launcher) return launcher;
    await new Promise((retry) => setTimeout(retry, 1000).unref());
  }
}

/** Talks to a container's launcher. If someone kills the launcher, it starts a stand-in that takes over. */
export class Supervisor {
  /** Set once every process is dead. */
  exit: ExitReport | undefined;
  /** Absent once a stand-in has taken over: the workload's processes are not its descendants. */
  launcherPid: number | undefined;
  progress: Progress = { pid: 0, startTicks: 0, startedNanos: 0 };
  onLimited: (resource: string) => void = ignore;
  onNotice: (notice: Notice) => void = ignore;
  readonly #container: SupervisedContainer;
  readonly #exited = defer<ExitReport>();
  #launcher: Promise<Launcher | undefined> = Promise.resolve(undefined);
  #termination: Command | undefined;
  #released = false;

  constructor(container: SupervisedContainer) {
    this.#container = container;
  }

  get exited(): Promise<ExitReport> {
    return this.#exited.promise;
  }

  attach(launcher: Launcher, launcherPid = launcher.pid): void {
    this.launcherPid = launcherPid;
    this.#launcher = Promise.resolve(this.#follow(launcher));
  }

  /** For a container whose launcher is gone. `exit` is what that one left on record. */
  takeOver(exit?: ExitReport): void {
    this.launcherPid = undefined;
    if (exit) this.#settle(exit);
    else this.#launcher = this.#startStandIn();
  }

  async request(commands: readonly Command[]): Promise<Progress> {
    const launcher = await this.#launcher;
    if (launcher) this.progress = await launcher.request(commands);
    return this.progress;
  }

  /** The launcher keeps the time, so both limits hold while this process is busy or down. */
  timeoutCommand(): Command {
    const limits = this.#container.limits();
    const { cpuacct } = this.#container.cgroups;
    const counter = cpuacct ? `${cpuacct.path}/${cpuacct.version === 2 ? 'cpu.stat' : 'cpuacct.usage'}` : '';
    const [wall, cpu] = [limits.timeoutSeconds ?? 0, limits.cpuTimeSeconds ?? 0];
    return ['timeout', toNanos(wall), graceNanosOf(limits), toNanos(cpu), counter];
  }

  /** Resolves with false where the launcher is too old to do it. */
  async resetAffinity(): Promise<boolean> {
    const launcher = await this.#launcher;
    if (launcher && launcher.protocol < 2) return false;
    await this.request([['reset-affinity']]);
    return true;
  }

  /** `gently` sends SIGTERM first, and SIGKILL after the grace period. */
  terminate({ limitation = '', gently = false } = {}): void {
    if (this.exit) return;
    const order: Command = ['terminate', gently ? graceNanosOf(this.#container.limits()) : 0, limitation];
    // If the launcher is lost meanwhile, its stand-in gets the order.
    this.#termination = order;
    void this.#launcher.then((launcher) => {
      if (launcher) launcher.request([order]).catch(ignore);
      else this.#settle(NEVER_STARTED);
    });
  }

  async removeCgroups(): Promise<void> {
    const launcher = await this.#launcher;
    this.#released = true;
    if (launcher && !launcher.gone) {
      const failure = await launcher.remove().catch((error: Error) => error);
      // A recovered launcher, or a killed one, may have left without doing it.
      if (!failure) return;
      if (failure.cause) throw failure;
    }
    const adoptions = commandsToAdopt(this.#container.cgroups);
    if (adoptions.length > 0 && (launcher || this.progress.pid)) await Launcher.once(adoptions);
  }

  async detach(): Promise<void> {
    this.#released = true;
    (await this.#launcher)?.detach();
  }

  #settle(report: ExitReport): void {
    // A reading of the process tree has counted the relay's writes too.
    const { writeBytes, relayedWriteBytes = 0 } = report;
    const exit =
      writeBytes === undefined ? report : { ...report, writeBytes: writeBytes + relayedWriteBytes };
    this.exit = exit;
    this.#exited.resolve(exit);
  }

  #follow(launcher: Launcher): Launcher {
    launcher.onLimited = (resource) => this.onLimited(resource);
    launcher.onNotice = (notice) => this.onNotice(notice);
    void launcher.exited.then((exit) => {
      if (!this.#released) exit ? this.#settle(exit) : this.takeOver();
    });
    return launcher;
  }

  async #startStandIn(): Promise<Launcher> {
    const { pid, startTicks, startedNanos } = this.progress;
    const launcher = await spawnPatiently();
    const orders: Command[] = [
      ...commandsToAdopt(this.#container.cgroups),
      ['follow', pid, startTicks, startedNanos],
      this.timeoutCommand(),
      ...(this.#termination ? [this.#termination] : []),
      ...this.#container.standingOrders,
    ];
    await launcher.request(orders).catch(ignore);
    return this.#follow(launcher);
  }
}
