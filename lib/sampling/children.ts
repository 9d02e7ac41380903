import { FAMILIES, type FamilyName, metricsOfFamily } from '../metrics/table.js';
import type { DeliveredStatus, DeliveredTable } from '../native/sampler.js';
import { targetIdsIn } from './batch.js';
import { type ColumnPlan, describeAbsence, methodsOf } from './plan.js';
import { type OwnTarget, type Target, updateField } from './target.js';

/** What one delivery says of targets. */
export interface TargetNews {
  began: Target[];
  changed: Target[];
  ended: Target[];
}

interface Child {
  readonly target: OwnTarget;
  readonly columns: readonly ColumnPlan[];
}

/**
 * The child targets of one family. Native code finds them and numbers them, so that none is missed while
 * JavaScript is blocked. They get their ids here, when their first rows are delivered.
 */
export class Children {
  readonly #family: FamilyName;
  readonly #width: number;
  readonly #byNumber = new Map<number, Child>();
  /** By a parent's id: how its children are read, and their numbers. */
  readonly #parents = new Map<number, { columns: readonly ColumnPlan[]; numbers: Set<number> }>();

  constructor(family: FamilyName) {
    this.#family = family;
    this.#width = metricsOfFamily(family).length;
  }

  get targets(): Target[] {
    return Array.from(this.#byNumber.values(), ({ target }) => target);
  }

  addParent(id: number, columns: readonly ColumnPlan[]): void {
    this.#parents.set(id, { columns, numbers: new Set() });
  }

  /** Takes in the statuses, and in the rows replaces each child's native number with its id. */
  receive({ rows, statuses = [] }: DeliveredTable, nextId: () => number, news: TargetNews): void {
    for (const status of statuses) this.#update(status, nextId, news);
    const numbers = targetIdsIn(rows, this.#width);
    for (let row = 0; row < numbers.length; row++)
      numbers[row] = (this.#byNumber.get(numbers[row] as number) as Child).target.id;
  }

  end(number: number): Target[] {
    const target = this.#byNumber.get(number)?.target;
    if (!target) return [];
    this.#byNumber.delete(number);
    this.#parents.get(target.parent as number)?.numbers.delete(number);
    return [target];
  }

  /** Gives its children, which end with it. */
  endParent(id: number): Target[] {
    const numbers = this.#parents.get(id)?.numbers ?? [];
    this.#parents.delete(id);
    return [...numbers].flatMap((number) => this.end(number));
  }

  #update(status: DeliveredStatus, nextId: () => number, news: TargetNews): void {
    const known = this.#byNumber.get(status.target);
    const { target, columns } = known ?? this.#begin(status, nextId());
    let hasChanged = updateField(target, 'name', status.name);
    columns.forEach((column, at) => {
      const absence = status.absences[at] ?? column.absence;
      if (absence && updateField(target.unavailable, column.metric.name, describeAbsence(column, absence)))
        hasChanged = true;
    });
    if (!known) news.began.push(target);
    else if (hasChanged) news.changed.push(target);
  }

  #begin({ target: number, parent, name, pid }: DeliveredStatus, id: number): Child {
    const { columns = [], numbers } = this.#parents.get(parent) ?? {};
    const { kind } = FAMILIES[this.#family];
    const method = methodsOf(columns);
    const child = {
      target: { id, kind, name, parent, ...(pid ? { pid } : {}), method, unavailable: {} },
      columns,
    };
    numbers?.add(number);
    this.#byNumber.set(number, child);
    return child;
  }
}
