import type { ProcessBatch, ProcessTableMethod } from '../../metrics/process-table.js';
import type { TopEntry } from './entry.js';
import { ExitedEntry } from './exited-entry.js';
import { ProcessEntry } from './process-entry.js';

/** Every process, with rates for itself and for its tree, from one batch of a watch after another. */
export class ProcessModel {
  /** What was wrong with the last reading. */
  warning: string | undefined;
  /** One that has gone stays until its last row, since its exact figures can come late. */
  readonly #byId = new Map<number, ProcessEntry>();
  readonly #byPid = new Map<number, ProcessEntry>();
  /** By the nearest ancestor that is still there. */
  readonly #exited = new Map<ProcessEntry | undefined, ExitedEntry>();
  /** Those that are still there, parents first. It is kept while none begins, ends or moves. */
  #order: readonly ProcessEntry[] = [];
  #lastSeconds = Number.NaN;

  get entries(): readonly TopEntry[] {
    return this.#order;
  }

  /** What has exited in the last interval. */
  get exited(): TopEntry[] {
    return [...this.#exited.values()].filter(({ isEmpty }) => !isEmpty);
  }

  find(pid: number): TopEntry | undefined {
    return this.#byPid.get(pid);
  }

  /** For the root of a tree, whose parent has no row. */
  setOuterParent(pid: number, parentPid: number): void {
    const root = this.#byPid.get(pid);
    if (root) root.outerParentPid = parentPid || undefined;
  }

  take({ timeSeconds, rows, spans, lostRecords, failure }: ProcessBatch, method: ProcessTableMethod): void {
    this.warning = failure && `Some processes could not be read, so their figures are late: ${failure}`;
    const seconds = timeSeconds - this.#lastSeconds;
    this.#lastSeconds = timeSeconds;
    for (const row of rows) {
      const known = this.#byId.get(row.id);
      if (known) known.update(row);
      else {
        const entry = new ProcessEntry(row, this.#byId.get(row.parentId ?? 0));
        this.#byId.set(row.id, entry);
        this.#byPid.set(row.pid, entry);
      }
    }
    let hasChanged = rows.length > 0;
    const touched = new Set<ProcessEntry>();
    for (const span of spans) {
      const entry = this.#byId.get(span.id);
      if (!entry) continue;
      const { parent } = entry;
      entry.add(span, this.#byId.get(span.parentId));
      touched.add(entry);
      hasChanged ||= span.isGone || entry.parent !== parent;
    }

    for (const exited of this.#exited.values()) exited.begin();
    for (const entry of hasChanged ? this.#byId.values() : touched) this.#place(entry);
    if (hasChanged) this.#order = this.#parentsFirst();
    for (const entry of this.#order) entry.settle(seconds);
    for (const [parent, exited] of this.#exited) {
      exited.settle(seconds, method !== 'polling' && lostRecords === 0);
      if (parent?.isGone || exited.isForgotten) this.#exited.delete(parent);
      else parent?.addExited(exited.total);
    }
    for (let at = this.#order.length - 1; at >= 0; at--) this.#order[at]?.addToParent();
  }

  /** Finds its parent, and moves what has exited to the row for that. */
  #place(entry: ProcessEntry): void {
    while (entry.parent?.isGone) entry.parent = entry.parent.parent;
    const { isGone, unseen, row } = entry;
    if (!unseen.isZero) this.#exitedUnder(isGone ? entry.parent : entry).addGain(unseen);
    unseen.clear();
    if (!isGone) return;
    if (!entry.isCounted || !entry.gain.isZero) this.#exitedUnder(entry.parent).addProcess(entry);
    entry.isCounted = true;
    entry.gain.clear();
    if (this.#byPid.get(row.pid) === entry) this.#byPid.delete(row.pid);
    if (row.endSeconds !== undefined) this.#byId.delete(row.id);
  }

  #exitedUnder(parent: ProcessEntry | undefined): ExitedEntry {
    const exited = this.#exited.get(parent) ?? new ExitedEntry(parent);
    this.#exited.set(parent, exited);
    return exited;
  }

  #parentsFirst(): ProcessEntry[] {
    const children = new Map<ProcessEntry | undefined, ProcessEntry[]>();
    for (const entry of this.#byId.values()) {
      if (entry.isGone) continue;
      const siblings = children.get(entry.parent);
      if (siblings) siblings.push(entry);
      else children.set(entry.parent, [entry]);
    }
    const ordered = children.get(undefined) ?? [];
    for (const entry of ordered) for (const child of children.get(entry) ?? []) ordered.push(child);
    return ordered;
  }
}
