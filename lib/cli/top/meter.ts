import { machineCpus } from '../../common/machine-cpus.js';
import { limitsAt, RateMeter } from '../../metrics/rates.js';
import type { Batch } from '../../sampling/batch.js';
import { TopFigures } from './entry.js';

/** Turns one target's rows into rates. */
export class TargetMeter {
  readonly total = new TopFigures();
  #meters: Record<'cpu' | 'read' | 'write', RateMeter> | undefined;

  /** True if the row ended an interval. The first does not, nor does one that is too near the last. */
  take({ columns, timeSeconds, intervalSeconds }: Batch, row: number): boolean {
    const at = (name: string) => columns[name]?.[row] ?? Number.NaN;
    const { total } = this;
    if (columns.processes) {
      total.processes = at('processes');
      total.threads = at('threads');
      return false;
    }
    total.memoryBytes = at('memory.currentBytes');
    const isFirst = !this.#meters;
    const meter = (highestRate?: number) => new RateMeter(limitsAt(intervalSeconds, highestRate));
    this.#meters ??= { cpu: meter(machineCpus()), read: meter(), write: meter() };
    const time = timeSeconds[row] as number;
    const cores = this.#meters.cpu.read(time, at('cpu.userSeconds') + at('cpu.systemSeconds'));
    if (cores === undefined) return false;
    total.readBytesPerSecond = this.#meters.read.read(time, at('io.readBytes')) as number;
    total.writeBytesPerSecond = this.#meters.write.read(time, at('io.writeBytes')) as number;
    if (!isFirst) total.recordCpu(cores);
    return !isFirst;
  }
}
