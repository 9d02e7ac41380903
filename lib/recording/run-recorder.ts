import { defer, ignore } from '../common/promises.js';
import type { ContainerObserver } from '../containers/container.js';
import type { MonitorOptions } from '../sampling/monitor-options.js';
import type { WorkloadTarget } from '../sampling/target.js';
import type { Entry, Header } from './entries.js';
import { PATIENCE_MS, Recorder } from './recorder.js';

type Consume = (entries: readonly Entry[], nowSeconds: number) => void;

/** Records a container's whole life: its first reading is from before exec, and its last from after every exit. */
export class RunRecorder implements ContainerObserver {
  readonly #options: MonitorOptions;
  readonly #command: readonly string[];
  #recorder: Recorder | undefined;
  #done: Promise<void> = Promise.resolve();
  /** Entries wait here until the launch has succeeded, so that one that fails touches no file. */
  #early: Entry[] = [];
  #consume: Consume | undefined;

  constructor(command: readonly string[], options: MonitorOptions) {
    this.#command = command;
    this.#options = options;
  }

  async begin(workload: WorkloadTarget): Promise<void> {
    const target = { ...workload, name: this.#command[0] as string };
    const recorder = new Recorder([{ target }], this.#options, this.#command);
    const firstReading = defer<void>();
    const timer = setTimeout(firstReading.resolve, PATIENCE_MS);
    this.#recorder = recorder;
    this.#early = [];
    this.#done = recorder.run((entries) => {
      if (recorder.readings > 0) firstReading.resolve();
      if (this.#consume) this.#consume(entries, recorder.nowSeconds);
      else this.#early.push(...structuredClone(entries));
    });
    await Promise.race([firstReading.promise, this.#done]).finally(() => clearTimeout(timer));
  }

  /** Call it once the launch has succeeded. Resolves after the last entry. */
  async deliver(open: (header: Header) => Consume): Promise<void> {
    const recorder = this.#recorder as Recorder;
    try {
      const consume = open(recorder.header);
      consume(this.#early, recorder.nowSeconds);
      this.#consume = consume;
      await this.#done;
      consume([{ type: 'stopped', timeSeconds: recorder.nowSeconds }], recorder.nowSeconds);
    } finally {
      recorder.close();
    }
  }

  async end(): Promise<void> {
    this.#recorder?.stop();
    await this.#done.catch(ignore);
  }
}
