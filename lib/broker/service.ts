// What stands behind `Broker`. It is loaded only when one is opened.
import { IsometerError, invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { ignore } from '../common/promises.js';
import { CONTAINERIZER_OPTIONS, Containerizer } from '../containers/containerizer.js';
import { countGpus } from '../isolators/gpu/count.js';
import type { Warn } from '../isolators/isolator.js';
import { hostResources, readHostResources } from '../resources/host.js';
import { Resources } from '../resources/resources.js';
import type { FrameworkInfo, NewVolume } from './calls.js';
import { type Enforcement, memoryRefusal } from './enforcement.js';
import { Framework } from './framework.js';
import type { Clock } from './machine/context.js';
import type { StateMachine } from './machine/machine.js';
import { metricsOf } from './machine/metrics.js';
import {
  type BrokerState,
  type ContainerOwner,
  ownerOf,
  stateOf,
  type VolumeView,
  volumesOf,
} from './machine/view.js';
import type { VolumeName } from './machine/volumes.js';
import { type BrokerOptions, parseTuning, TUNING_OPTIONS, type TuningOptions } from './options.js';
import { systemClock } from './runtime/clock.js';
import { BrokerRuntime } from './runtime/runtime.js';

export interface SubscribeOptions extends FrameworkInfo {
  /** With `false`, each update is sent again until you `acknowledge` it, and holds back the task's next. */
  autoAcknowledge?: boolean;
}

/** For a broker that shares a containerizer with others. */
export interface AttachOptions extends TuningOptions {
  containerizer: Containerizer;
  /** The containerizer's. */
  workDir: string;
  /** All that there is to offer: nothing is detected. */
  resources: Resources;
  clock?: Clock;
}

/** A `gpus` resource is the count of the pool, which `gpu.devices` then has to list. */
function gpuOptionsOf({ resources, gpu }: BrokerOptions): BrokerOptions['gpu'] {
  const given = readHostResources(resources).filter(({ name }) => name === 'gpus');
  const count = Resources.of(given).amount('gpus');
  return count > 0 || (given.length > 0 && gpu) ? { count, ...gpu } : gpu;
}

export class Service {
  readonly #runtime: BrokerRuntime;
  /** By connection id. */
  readonly #frameworks: Map<string, Framework>;
  readonly #clock: Clock;
  readonly #startedAt: number;
  #ownContainerizer: Containerizer | undefined;
  #closed: Promise<void> | undefined;

  static async open(options: BrokerOptions, warn: Warn): Promise<Service> {
    checkOptionNames(
      options,
      ['resources', ...TUNING_OPTIONS, ...CONTAINERIZER_OPTIONS],
      'the options of Broker',
    );
    const { workDir } = options;
    if (typeof workDir !== 'string' || workDir === '')
      throw invalidArgument('a broker needs a workDir, where it keeps volumes, sandboxes and its state.');
    parseTuning(options);
    const given = Object.entries(options).filter(([name]) => CONTAINERIZER_OPTIONS.includes(name));
    const isolation = { ...Object.fromEntries(given), workDir, gpu: gpuOptionsOf(options) };
    const containerizer = new Containerizer(isolation).on('warning', warn);
    try {
      const resources = await hostResources({
        given: options.resources,
        workDir,
        gpus: await countGpus(isolation),
      });
      const { obstacle } = await containerizer.holdOn('memoryBytes', 'memory');
      if (obstacle && resources.amount('mem') > 0)
        throw new IsometerError('LIMIT_UNENFORCEABLE', memoryRefusal(obstacle));
      const service = await Service.attach({ ...options, containerizer, resources }, warn);
      service.#ownContainerizer = containerizer;
      return service;
    } catch (error) {
      await containerizer.close().catch(ignore);
      throw error;
    }
  }

  static async attach(options: AttachOptions, warn: Warn): Promise<Service> {
    const { containerizer, workDir, resources, clock = systemClock } = options;
    const frameworks = new Map<string, Framework>();
    const runtime = await BrokerRuntime.open({
      ...parseTuning(options),
      containerizer,
      workDir,
      resources,
      clock,
      warn,
      deliver(connectionId, event) {
        frameworks.get(connectionId)?.receive(event);
        if (event.type === 'closed') frameworks.delete(connectionId);
      },
    });
    return new Service(runtime, frameworks, clock);
  }

  private constructor(runtime: BrokerRuntime, frameworks: Map<string, Framework>, clock: Clock) {
    this.#runtime = runtime;
    this.#frameworks = frameworks;
    this.#clock = clock;
    this.#startedAt = clock.now();
  }

  get #books() {
    return this.#runtime.machine.books;
  }

  get agentId(): string {
    return this.#books.agentId;
  }

  get enforcement(): Enforcement {
    return this.#runtime.enforcement;
  }

  async subscribe(options: SubscribeOptions): Promise<Framework> {
    if (typeof options !== 'object' || !options)
      throw invalidArgument("subscribe needs a name, as in { name: 'ci' }.");
    const { autoAcknowledge = true, ...info } = options;
    if (typeof autoAcknowledge !== 'boolean') throw invalidArgument('autoAcknowledge must be true or false.');
    const isKnown = this.#books.frameworks.members.has(info.id ?? '');
    const connection = this.writableMachine().subscribe(info);
    const framework = new Framework(connection, this.#runtime, autoAcknowledge);
    this.#frameworks.set(connection.id, framework);
    await this.#runtime.settled().catch((error) => {
      if (isKnown) connection.postpone();
      else connection.disconnect();
      throw error;
    });
    return framework;
  }

  /** Resolves once the change is on disk, and the data of any volume that it destroyed is deleted. */
  async operate<T>(call: (machine: StateMachine) => T): Promise<T> {
    const { value, deleted } = this.#runtime.tracking(() => call(this.writableMachine()));
    await this.#runtime.settled();
    await deleted;
    return value;
  }

  async createVolumes(wanted: readonly NewVolume[]): Promise<VolumeView[]> {
    const made = () => this.volumes(wanted);
    const { results, views } = await this.operate((machine) => ({
      results: machine.createVolumes(wanted),
      views: made(),
    }));
    const failed = results.find(({ state }) => state !== 'OPERATION_FINISHED');
    if (!failed) return views;
    for (const { role, id } of made())
      await this.operate((machine) => machine.destroyVolume({ role, id })).catch(ignore);
    throw new IsometerError('WORK_DIR_FAILED', `${failed.message}`, {
      cause: this.#runtime.causes.get(failed),
    });
  }

  volumes(names?: readonly VolumeName[]): VolumeView[] {
    return volumesOf(this.#books, names).map((volume) => ({
      ...volume,
      path: this.#runtime.directories.pathOf(volume),
    }));
  }

  state(): BrokerState {
    return stateOf(this.#books);
  }

  metrics(): Record<string, number> {
    return metricsOf(this.#books, (this.#clock.now() - this.#startedAt) / 1000);
  }

  ownerOf(containerId: string): ContainerOwner | undefined {
    return ownerOf(this.#books, containerId);
  }

  subscriptionOf(frameworkId: string): Framework | 'disconnected' | undefined {
    const member = this.#books.frameworks.members.get(frameworkId);
    return member && (this.#frameworks.get(member.connectionId ?? '') ?? 'disconnected');
  }

  close(): Promise<void> {
    this.#closed ??= this.#runtime.close().finally(() => this.#ownContainerizer?.close());
    return this.#closed;
  }

  /** Throws while the broker is closed or paused. */
  writableMachine(): StateMachine {
    if (this.#closed) throw new IsometerError('CLOSED', 'the broker is closed. Open a new one.');
    this.#runtime.requireWritable();
    return this.#runtime.machine;
  }
}
