import { EventEmitter } from 'node:events';
import { keepingAlive } from '../common/promises.js';
import type { ResourcesInput } from '../resources/resources.js';
import type { NewVolume } from './calls.js';
import type { Enforcement } from './enforcement.js';
import type { Framework } from './framework.js';
import type { BrokerState, ContainerOwner, VolumeView } from './machine/view.js';
import type { BrokerOptions } from './options.js';
import type { AttachOptions, Service, SubscribeOptions } from './service.js';

export interface BrokerEvents {
  /** Something failed, and the broker carried on. */
  warning: [message: string];
}

/** Shares one machine among frameworks, by offering each what is free. docs/broker.md is its manual. */
export class Broker extends EventEmitter<BrokerEvents> implements AsyncDisposable {
  #service!: Service;

  /** Takes over the reservations, volumes and tasks that an earlier process left in the work directory. */
  static open(options: BrokerOptions): Promise<Broker> {
    return Broker.#start((service, warn) => service.open(options, warn));
  }

  /**
   * @internal Opens one on a containerizer that has a work directory, and that `close` leaves open. Until this has
   * resolved, nobody may `wait` for a container for which `isBrokerContainer` holds.
   */
  static attach(options: AttachOptions): Promise<Broker> {
    return Broker.#start((service, warn) => service.attach(options, warn));
  }

  static async #start(open: (service: typeof Service, warn: (message: string) => void) => Promise<Service>) {
    const broker = new Broker();
    const early: string[] = [];
    const warn = (message: string) => {
      if (broker.#service) queueMicrotask(() => broker.emit('warning', message));
      else early.push(message);
    };
    broker.#service = await keepingAlive(open((await import('./service.js')).Service, warn));
    // By then the caller can have added a listener.
    setImmediate(() => early.splice(0).forEach(warn));
    return broker;
  }

  private constructor() {
    super();
  }

  subscribe(options: SubscribeOptions): Promise<Framework> {
    return keepingAlive(this.#service.subscribe(options));
  }

  /** Sets resources aside for a role, as in `'cpus(ci):4'`. Offers are rescinded as needed. */
  reserve(resources: ResourcesInput): Promise<void> {
    return keepingAlive(this.#service.operate((machine) => machine.reserve(resources)));
  }

  unreserve(resources: ResourcesInput): Promise<void> {
    return keepingAlive(this.#service.operate((machine) => machine.unreserve(resources)));
  }

  /** Takes disk that is reserved for the role, or reserves some until `destroyVolume`. */
  async createVolume(volume: NewVolume): Promise<VolumeView> {
    return (await this.createVolumes([volume]))[0] as VolumeView;
  }

  /** @internal All or none. */
  createVolumes(volumes: readonly NewVolume[]): Promise<VolumeView[]> {
    return keepingAlive(this.#service.createVolumes(volumes));
  }

  /** Resolves when its data is deleted. Rejects with VOLUME_IN_USE while a task has it. */
  destroyVolume(volume: { role: string; id: string }): Promise<void> {
    return keepingAlive(this.#service.operate((machine) => machine.destroyVolume(volume)));
  }

  volumes(): VolumeView[] {
    return this.#service.volumes();
  }

  state(): BrokerState {
    return this.#service.state();
  }

  /** Ends every subscription, and leaves the tasks running for the next `open`. */
  close(): Promise<void> {
    return keepingAlive(this.#service.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal This host's id. It outlives restarts. */
  get agentId(): string {
    return this.#service.agentId;
  }

  /** @internal */
  get enforcement(): Enforcement {
    return this.#service.enforcement;
  }

  /** @internal Throws as `subscribe` would while the broker is closed or paused. */
  requireReady(): void {
    this.#service.writableMachine();
  }

  /** @internal The current subscription of a framework, or nothing if the framework is unknown or removed. */
  subscriptionOf(frameworkId: string): Framework | 'disconnected' | undefined {
    return this.#service.subscriptionOf(frameworkId);
  }

  /** @internal Nothing for a container that is not a live one of the broker's. */
  ownerOf(containerId: string): ContainerOwner | undefined {
    return this.#service.ownerOf(containerId);
  }

  /** @internal By the keys of Mesos's /metrics/snapshot. The `slave/` ones cover only the broker's tasks. */
  metrics(): Record<string, number> {
    return this.#service.metrics();
  }
}
