import type { CgroupModel } from './cgroup-model.js';
import { COLUMNS, type TopSubject } from './columns.js';
import type { TopEntry, TopFigures } from './entry.js';
import type { ProcessModel } from './process-model.js';
import type { ThreadModel } from './thread-model.js';

/** What is listed. */
export interface TopPlace {
  readonly subject: TopSubject;
  /** The cgroup at the top, or the one whose processes these are. */
  readonly cgroup?: string;
  /** The process at the top. */
  readonly process?: TopEntry;
  filter: string;
}

export interface Ordering {
  sort: string;
  isReversed: boolean;
  isFlat: boolean;
  showsArguments: boolean;
  showsThreads: boolean;
}

export interface TopRow {
  readonly entry: TopEntry;
  readonly figures: TopFigures;
  /** The branches that lead to it in the tree, two cells for each level. */
  readonly branches: string;
}

/** What there is to list. */
export interface TopListing {
  readonly cgroups: CgroupModel;
  readonly processes: ProcessModel;
  readonly threads: ThreadModel;
  /** The pids in a cgroup and beneath it. */
  membersOf(path: string): ReadonlySet<number>;
}

function isUnder(entry: TopEntry | undefined, top: TopEntry | undefined): boolean {
  let at = entry;
  while (at && at !== top) at = at.parent;
  return at !== undefined;
}

function entriesAt({ subject, cgroup, process }: TopPlace, machine: TopListing): TopEntry[] {
  if (subject === 'cgroups') {
    const top = machine.cgroups.find(cgroup ?? '/');
    return machine.cgroups.entries.filter((entry) => isUnder(entry, top));
  }
  const entries = [...machine.processes.entries, ...machine.processes.exited];
  if (process) return entries.filter((entry) => isUnder(entry, process));
  if (cgroup === undefined) return entries;
  const members = machine.membersOf(cgroup);
  return entries.filter(({ pid, parent }) => members.has(pid ?? parent?.pid ?? 0));
}

export function matches(entry: TopEntry, filter: string): boolean {
  const { kind, name, path = '', pid, command = '', parent } = entry;
  if (kind === 'exited' && parent && matches(parent, filter)) return true;
  // Our own command line holds the filter, so like pgrep we leave it out.
  const text = `${name}\n${path}\n${pid === process.pid ? '' : command}`;
  return text.toLowerCase().includes(filter.toLowerCase()) || `${pid ?? ''}` === filter;
}

/** Those whose threads are shown: not the ancestors that only lead to a match. */
export function threadOwnersAt(place: TopPlace, { showsThreads }: Ordering, machine: TopListing): TopEntry[] {
  if (!showsThreads || place.subject !== 'processes') return [];
  return [...matching(entriesAt(place, machine), place.filter, false)];
}

function matching(entries: TopEntry[], filter: string, withAncestors: boolean): Set<TopEntry> {
  const all = new Set(entries);
  if (filter === '') return all;
  const kept = new Set(entries.filter((entry) => matches(entry, filter)));
  if (withAncestors) for (const { parent } of kept) if (parent && all.has(parent)) kept.add(parent);
  return kept;
}

const figuresOf = (entry: TopEntry, isFlat: boolean) => (isFlat && entry.own) || entry.total;

/** Names and pids rise, figures fall, and absent values come last either way. */
function comparator({ sort, isReversed, isFlat }: Ordering): (left: TopEntry, right: TopEntry) => number {
  const column = COLUMNS.find((candidate) => candidate.sort === sort);
  const sign = isReversed ? -1 : 1;
  const byName = (left: TopEntry, right: TopEntry) =>
    Number(left.name > right.name) - Number(left.name < right.name);
  if (!column) return (left, right) => sign * byName(left, right);
  const direction = sort === 'pid' ? sign : -sign;
  return (left, right) => {
    const a = column.value(figuresOf(left, isFlat), left);
    const b = column.value(figuresOf(right, isFlat), right);
    return (
      Number(Number.isNaN(a)) - Number(Number.isNaN(b)) ||
      direction * (a - b) ||
      (left.pid ?? 0) - (right.pid ?? 0) ||
      byName(left, right)
    );
  };
}

export function rowsAt(place: TopPlace, ordering: Ordering, machine: TopListing): TopRow[] {
  const { isFlat } = ordering;
  const kept = matching(entriesAt(place, machine), place.filter, !isFlat);
  for (const owner of threadOwnersAt(place, ordering, machine))
    for (const thread of machine.threads.of(owner)) kept.add(thread);
  const children = new Map<TopEntry | undefined, TopEntry[]>();
  for (const entry of kept) {
    const parent = isFlat ? undefined : entry.parent;
    const key = parent && kept.has(parent) ? parent : undefined;
    const siblings = children.get(key);
    if (siblings) siblings.push(entry);
    else children.set(key, [entry]);
  }
  const compare = comparator(ordering);
  const rows: TopRow[] = [];
  // A stack, because a chain of processes can be deeper than recursion may go.
  const pending: { entry: TopEntry; branches: string; trunk: string }[] = [];
  const pushChildren = (parent: TopEntry | undefined, trunk: string) => {
    children
      .get(parent)
      ?.sort(compare)
      .reverse()
      .forEach((entry, fromEnd) => {
        const [branch, rest] = !parent ? ['', ''] : fromEnd === 0 ? ['└ ', '  '] : ['├ ', '│ '];
        pending.push({ entry, branches: trunk + branch, trunk: trunk + rest });
      });
  };
  pushChildren(undefined, '');
  for (let next = pending.pop(); next; next = pending.pop()) {
    rows.push({ entry: next.entry, figures: figuresOf(next.entry, isFlat), branches: next.branches });
    pushChildren(next.entry, next.trunk);
  }
  return rows;
}
