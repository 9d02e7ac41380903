import { availableParallelism, cpus, hostname } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { systemBinding } from '../native/system.js';
import type { Batch } from '../sampling/batch.js';
import { type Monitor, monitor } from '../sampling/monitor.js';
import type { MonitorOptions } from '../sampling/monitor-options.js';
import type { TargetSpec } from '../sampling/target.js';
import type { Entry, Header, Losses } from './entries.js';

/** The most that SIGKILL loses. Shorter batches would cost more CPU and more disk. */
export const BATCH_MS = 500;
/** How long to wait for a first or a last reading that is stuck. */
export const PATIENCE_MS = 2000;

let closedPort: MessagePort | undefined;

/**
 * Frees a buffer at once, by transferring it to a closed port. A recorder makes so little other garbage that V8
 * would let 30 MiB or more of dead buffers wait for a collection.
 */
function freeNow({ buffer }: Float64Array): void {
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(null, [buffer as ArrayBuffer]);
}

/** The header's columns. Those of a family come from every schedule that reads it. */
function layoutOf({ tables }: Monitor): Pick<Header, 'columns' | 'children'> {
  const columnsOf = (childKind?: string) =>
    tables
      .flatMap((table) => (table.childKind === childKind ? table.columns : []))
      .map((column) => ({ ...column, hasCoverage: column.name.startsWith('perf.') }));
  const kinds = [...new Set(tables.flatMap(({ childKind }) => childKind ?? []))];
  const children = kinds.map((kind) => ({ kind, columns: columnsOf(kind) }));
  return { columns: columnsOf(), children: children.length > 0 ? children : undefined };
}

/** Groups the batches that are ready together, as those of one tick's families are, so that they are written as one. */
async function* groupsOf(watch: Monitor): AsyncGenerator<Batch[]> {
  const batches = watch[Symbol.asyncIterator]();
  let next = batches.next();
  while (!(await next).done) {
    const group: Batch[] = [];
    const turnEnded = setImmediate(undefined);
    let result: IteratorResult<Batch> | undefined = await next;
    while (result && !result.done) {
      group.push(result.value);
      next = batches.next();
      result = await Promise.race([next, turnEnded]);
    }
    yield group;
  }
}

/** Turns a monitor's batches into the entries of a recording. */
export class Recorder {
  readonly header: Header;
  readonly lost: Losses = { missed: 0, dropped: 0, discarded: 0 };
  readings = 0;
  readonly #specs: readonly TargetSpec[];
  readonly #watch: Monitor;
  #stopTimer: NodeJS.Timeout | undefined;

  /** Sampling starts at once. */
  constructor(
    specs: readonly TargetSpec[],
    options: MonitorOptions,
    facts: Pick<Header, 'command' | 'processTable' | 'profile'> = {},
  ) {
    this.#specs = specs;
    this.#watch = monitor(specs, { batchInterval: BATCH_MS, ...options });
    this.header = {
      startedAt: new Date(this.#watch.startedAt).toISOString(),
      host: hostname(),
      // The machine's, whichever the recorder is pinned to. Some containers hide the list.
      cpus: cpus().length || availableParallelism(),
      tickSeconds: systemBinding().schedulerTickSeconds(),
      ...facts,
      ...layoutOf(this.#watch),
    };
  }

  get nowSeconds(): number {
    return this.secondsAt(process.hrtime.bigint());
  }

  /** A time of `process.hrtime.bigint()`, on the recording's clock. */
  secondsAt(monotonicNs: bigint): number {
    return Number(monotonicNs - this.#watch.startedAtMonotonicNs) / 1e9;
  }

  get targetCount(): number {
    return this.#watch.targets.length;
  }

  /**
   * Resolves when every target has ended, or after `stop`. If `consume` throws, sampling stops. Readings are freed
   * when it returns, so it must copy those that it keeps.
   */
  async run(consume: (entries: Entry[]) => void): Promise<void> {
    try {
      for await (const batches of groupsOf(this.#watch)) {
        consume([...batches.flatMap((batch) => this.#entriesOf(batch)), ...this.#newLosses()]);
        for (const batch of batches) freeNow(batch.timeSeconds);
        if (this.#stopTimer && this.targetCount === 0) this.close();
      }
    } finally {
      this.close();
    }
  }

  /** Takes a last reading of every target, and ends `run`. */
  stop(): void {
    if (this.#stopTimer) return;
    this.#stopTimer = setTimeout(() => this.close(), PATIENCE_MS).unref();
    for (const spec of this.#specs) this.#watch.remove(spec);
    if (this.targetCount === 0) this.close();
  }

  close(): void {
    clearTimeout(this.#stopTimer);
    this.#watch.close();
  }

  #entriesOf(batch: Batch): Entry[] {
    const { length, childKind, ticks, targetIds, columns, coverage } = batch;
    const timeSeconds = this.nowSeconds;
    const entries: Entry[] = [...new Set([...batch.began, ...batch.changed])].map((target) => ({
      type: 'target',
      timeSeconds,
      ...structuredClone(target),
    }));
    this.readings += length;
    if (length > 0)
      entries.push({
        type: 'readings',
        childKind,
        length,
        timeSeconds: batch.timeSeconds,
        ticks,
        targetIds,
        columns,
        coverage,
      });
    for (const { id } of batch.ended) entries.push({ type: 'ended', timeSeconds, id });
    return entries;
  }

  #newLosses(): Entry[] {
    const { missed, dropped, discarded } = this.#watch.stats();
    const earlier = { ...this.lost };
    Object.assign(this.lost, { missed, dropped, discarded });
    const lost = {
      missed: missed - earlier.missed,
      dropped: dropped - earlier.dropped,
      discarded: discarded - earlier.discarded,
    };
    return Object.values(lost).some(Boolean) ? [{ type: 'lost', timeSeconds: this.nowSeconds, ...lost }] : [];
  }
}
