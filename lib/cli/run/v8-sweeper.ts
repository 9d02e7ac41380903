// Removes the files that our flags make each Node process write. It works from outside, because a module that was
// preloaded to do it would stop any Node that cannot read it, as under --permission or in a sandbox.
import { type FSWatcher, readlinkSync, statSync, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { ProcessRow } from '../../metrics/process-table.js';
import { listNames, readText } from '../../perf/sysfs.js';
import { isNamedLikeNode } from '../../sampling/stacks/javascript-advice.js';
import { LOG_NAME, MAP_NAME, orAbsent, removeLogs, removeMap, searchAndRemoveLogs } from './v8-files.js';

/** The sampler may open a map this long after its process has ended. */
const MAP_OUTLIVES_MS = 2000;
/** A process's row and its map come to our notice within this time of each other. */
const ROWS_DUE_MS = 5000;
/** Every write to any file in /tmp would wake us, so we look away after each. Node takes longer than this to start. */
const PAUSE_MS = { withNode: 5, withoutNode: 50 };
/** A pause is also at least this many times as long as the look before it, which a crowded /tmp makes slow. */
const PAUSE_PER_LOOK = 10;
/** A new worker, which has a log of its own, adds much more than this to the map. */
const WORKER_BYTES = 32_768;
const MOST_DIRECTORIES = 1000;

/** With this the user has asked for both files, and with the second for the log. */
export const ASKS_FOR_MAP = /--perf[-_]basic[-_]prof/;
const ASKS_FOR_LOG = /\0--(?:prof|prof[-_]cpp|log|log[-_](?!level)[\w-]+)\0/;

/** What is known of the process that a map is named for. */
interface Owner {
  /** `unknown`: it had ended before we looked, and no row has yet shown that it was the workload's. */
  kind: 'ours' | 'unknown' | 'users-own' | 'stranger';
  isNode?: boolean;
  keepsLog?: boolean;
  /** Whether its descriptors were seen while V8 still had its files open. */
  isLocated?: boolean;
  mapBytes?: number;
  endedMs?: number;
  readonly directories: Set<string>;
}

const parentOf = (pid: number) => Number(/^PPid:\s*(\d+)/m.exec(readText(`/proc/${pid}/status`) ?? '')?.[1]);
/** A zombie has none. */
const cwdOf = (pid: number) => orAbsent(() => readlinkSync(`/proc/${pid}/cwd`));

export class V8Sweeper {
  readonly #root: string;
  readonly #tmp: string;
  readonly #flags: string;
  readonly #owners = new Map<number, Owner>();
  /** By pid: the workload's latest rows, and when each came. */
  readonly #rows = new Map<number, { row: ProcessRow; atMs: number }>();
  /** Processes whose logs have to be searched for, and where to begin. */
  readonly #unlocated = new Set<number>();
  readonly #directories: Set<string>;
  #launcherPid = 0;
  #watcher: FSWatcher | undefined;
  #pause: NodeJS.Timeout | undefined;

  /** `root` and `cwd` are the workload's, as we see them. `flags` is the text that was added to its NODE_OPTIONS. */
  constructor(root: string, cwd: string, flags: string) {
    this.#root = root;
    this.#tmp = join(root, 'tmp');
    this.#flags = flags;
    this.#directories = new Set([cwd]);
  }

  /** Before the workload's exec. Every one of its processes will be a descendant of the launcher. */
  begin(launcherPid: number): void {
    this.#launcherPid = launcherPid;
    for (const pid of this.#pidsWithMaps())
      this.#owners.set(pid, { kind: 'stranger', directories: new Set() });
    this.#watch();
  }

  /** Call it with the rows of each batch of the workload's processes. */
  note(rows: readonly ProcessRow[]): void {
    const atMs = performance.now();
    for (const row of rows) {
      const { pid, name } = row;
      this.#rows.set(pid, { row, atMs });
      // Node has written over a map that an earlier process with its pid left.
      if (this.#owners.get(pid)?.kind === 'stranger' && isNamedLikeNode(name))
        this.#owners.set(pid, this.#identify(pid));
    }
    for (const [pid, owner] of this.#owners) {
      this.#claim(pid, owner);
      if (owner.kind !== 'ours' && owner.kind !== 'unknown') continue;
      owner.endedMs = cwdOf(pid) === undefined ? (owner.endedMs ?? atMs) : undefined;
      const ageMs = atMs - (owner.endedMs ?? atMs);
      if (owner.kind === 'ours' && ageMs >= MAP_OUTLIVES_MS) this.#release(pid, owner);
      if (owner.kind === 'unknown' && ageMs >= ROWS_DUE_MS) owner.kind = 'stranger';
    }
    for (const [pid, last] of this.#rows) if (atMs - last.atMs > ROWS_DUE_MS) this.#rows.delete(pid);
  }

  /** Every process is dead, and the sampler has closed. */
  finish(): void {
    this.#look();
    for (const [pid, owner] of this.#owners) {
      this.#claim(pid, owner);
      if (owner.kind === 'ours') this.#release(pid, owner);
    }
    if (this.#unlocated.size > 0) searchAndRemoveLogs(this.#directories, this.#unlocated);
  }

  #mapOf = (pid: number) => join(this.#tmp, `perf-${pid}.map`);

  #pidsWithMaps(): number[] {
    return listNames(this.#tmp).flatMap((name) => Number(MAP_NAME.exec(name)?.[1]) || []);
  }

  stopWatching(): void {
    clearTimeout(this.#pause);
    this.#watcher?.close();
    this.#watcher = undefined;
  }

  /** Looks at the next change in /tmp. Without inotify, it looks after each pause. */
  #watch(): void {
    this.stopWatching();
    const wake = () => {
      this.stopWatching();
      const startMs = performance.now();
      this.#look();
      const hasNode = [...this.#owners.values()].some(({ kind }) => kind === 'ours');
      const leastMs = hasNode ? PAUSE_MS.withNode : PAUSE_MS.withoutNode;
      const pauseMs = Math.max(
        leastMs,
        Math.min(PAUSE_MS.withoutNode, PAUSE_PER_LOOK * (performance.now() - startMs)),
      );
      this.#pause = setTimeout(() => this.#watch(), pauseMs).unref();
    };
    this.#watcher = orAbsent(() => watch(this.#tmp, { persistent: false }, wake).on('error', wake));
    if (this.#watcher) this.#look();
    else wake();
  }

  #look(): void {
    const pids = new Set(this.#pidsWithMaps());
    for (const [pid, { kind }] of this.#owners)
      if (kind !== 'ours' && !pids.has(pid)) this.#owners.delete(pid);
    for (const pid of pids) {
      const owner = this.#owners.get(pid) ?? this.#identify(pid);
      this.#owners.set(pid, owner);
      if (owner.kind !== 'ours') continue;
      const bytes = orAbsent(() => statSync(this.#mapOf(pid)).size) ?? 0;
      if (Math.abs(bytes - (owner.mapBytes ?? Infinity)) < WORKER_BYTES) continue;
      owner.mapBytes = bytes;
      this.#removeOpenLogs(pid, owner);
    }
  }

  #identify(pid: number): Owner {
    const directories = new Set<string>();
    let ancestor = pid;
    while (ancestor > 1 && ancestor !== this.#launcherPid) ancestor = parentOf(ancestor);
    if (ancestor <= 1 && ancestor !== this.#launcherPid) return { kind: 'stranger', directories };
    const [environ, words, name = ''] = ['environ', 'cmdline', 'comm'].map((file) =>
      readText(`/proc/${pid}/${file}`),
    );
    if (!ancestor || !environ || !words) return { kind: 'unknown', directories };
    const options = /(?:^|\0)NODE_OPTIONS=([^\0]*)/.exec(environ)?.[1] ?? '';
    const added = this.#flags.split(' ');
    // Some programs take NODE_OPTIONS apart and put it together again.
    const others = options.split(' ').filter((option) => !added.includes(option));
    const isOurs = added.every((flag) => options.includes(flag)) && !ASKS_FOR_MAP.test(`${others} ${words}`);
    return {
      kind: isOurs ? 'ours' : 'users-own',
      isNode: isNamedLikeNode(name),
      keepsLog: ASKS_FOR_LOG.test(words),
      directories,
    };
  }

  /** V8 opens a log just before the map, and writes on happily once the log has no name. */
  #removeOpenLogs(pid: number, owner: Owner): void {
    const open = listNames(`/proc/${pid}/fd`).flatMap(
      (fd) => orAbsent(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? [],
    );
    const logs = open.filter((path) => LOG_NAME.test(basename(path)));
    owner.isLocated ||= open.some((path) => MAP_NAME.test(basename(path)));
    for (const path of new Set([...logs.map(dirname), cwdOf(pid)])) {
      if (path === undefined) continue;
      const directory = join(this.#root, path);
      owner.directories.add(directory);
      if (this.#directories.size < MOST_DIRECTORIES) this.#directories.add(directory);
      if (!owner.keepsLog) removeLogs(directory, new Set([pid]));
    }
  }

  #claim(pid: number, owner: Owner): void {
    const row = this.#rows.get(pid)?.row;
    if (owner.kind !== 'unknown' || !row) return;
    owner.kind = ASKS_FOR_MAP.test(`${row.argv}`) ? 'users-own' : 'ours';
    owner.isNode = isNamedLikeNode(row.name);
  }

  #release(pid: number, { isNode = false, isLocated, directories }: Owner): void {
    for (const directory of directories) removeLogs(directory, new Set([pid]));
    if (!isLocated) this.#unlocated.add(pid);
    removeMap(this.#mapOf(pid), isNode);
    // If the map is still there, it is another JIT's. If not, the next look forgets it.
    this.#owners.set(pid, { kind: 'users-own', directories });
  }
}
