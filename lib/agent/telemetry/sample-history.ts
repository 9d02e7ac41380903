import type { LiveFrame } from '../../collector/sampler.js';
import type { Names } from '../../collector/workload.js';
import type { LiveSample } from '../../export/live-data.js';

const FIELDS = [
  'timestamp',
  'tick',
  'cpuSeconds',
  'cpuPeakCores',
  'memoryBytes',
  'readBytes',
  'writeBytes',
] as const;
/** Two minutes of 200 workloads. */
const CAPACITY = 24_000;

const rounded = (value: number, steps: number) => Math.round(value * steps) / steps;

/** The latest samples, numbered from 0. It is one ring of numbers, so that keeping them makes no garbage. */
export class SampleHistory {
  readonly #numbers = new Float64Array(CAPACITY * FIELDS.length);
  readonly #names: Names[] = [];
  readonly #ioMethods: (string | undefined)[] = [];
  /** The number that the next sample will have. */
  end = 0;

  get start(): number {
    return Math.max(this.end - CAPACITY, 0);
  }

  add({ batch, workloads, cpuPeaks, ended, startedAt }: LiveFrame): void {
    const column = (name: string) => batch.columns[name] as Float64Array;
    const [user, system] = [column('cpu.userSeconds'), column('cpu.systemSeconds')];
    const [charged, resident] = [column('memory.currentBytes'), column('memory.rssBytes')];
    const [read, written] = [column('io.readBytes'), column('io.writeBytes')];
    const numbers = this.#numbers;
    for (let row = 0; row < batch.length; row++) {
      const workload = workloads[row];
      if (!workload) continue;
      let at = this.#claim(workload.description.names, workload.ioMethod);
      numbers[at++] = rounded(startedAt + 1000 * (batch.timeSeconds[row] as number), 10);
      numbers[at++] = batch.ticks[row] as number;
      numbers[at++] = rounded((user[row] as number) + (system[row] as number), 1e6);
      numbers[at++] = rounded(cpuPeaks[row] as number, 1e4);
      numbers[at++] = (Number.isNaN(charged[row]) ? resident[row] : charged[row]) as number;
      numbers[at++] = read[row] as number;
      numbers[at] = written[row] as number;
    }
    for (const { description } of ended) {
      const at = this.#claim(description.names);
      numbers.fill(Number.NaN, at, at + FIELDS.length)[at] = Date.now();
    }
  }

  at(number: number): LiveSample {
    const slot = number % CAPACITY;
    const { id, name, nested } = this.#names[slot] as Names;
    const sample: Record<string, unknown> = { id, name: name ?? nested };
    FIELDS.forEach((field, index) => {
      const value = this.#numbers[slot * FIELDS.length + index];
      if (!Number.isNaN(value)) sample[field] = value;
    });
    if (sample.writeBytes !== undefined) sample.ioMethod = this.#ioMethods[slot];
    if (sample.tick === undefined) sample.ended = true;
    return sample as unknown as LiveSample;
  }

  /** The number of the oldest sample that was taken since then. */
  firstSince(timestamp: number): number {
    let number = this.end;
    while (
      number > this.start &&
      (this.#numbers[((number - 1) % CAPACITY) * FIELDS.length] as number) >= timestamp
    )
      number--;
    return number;
  }

  #claim(names: Names, ioMethod?: string): number {
    const slot = this.end++ % CAPACITY;
    this.#names[slot] = names;
    this.#ioMethods[slot] = ioMethod;
    return slot * FIELDS.length;
  }
}
