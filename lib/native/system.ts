import { loadAddon } from './addon.js';

export interface Account {
  readonly name: string;
  readonly home: string;
  readonly uid: number;
  readonly gid: number;
  readonly groups: readonly number[];
}

export type StopWatching = () => void;

interface SystemBinding {
  /** How far the kernel's count of a running task's CPU time can lag. */
  schedulerTickSeconds(): number;
  /** These two run on our own threads: a cgroup write can wait on a global lock, or on reclaim. */
  readKernelFile(path: string): Promise<string>;
  writeKernelFile(path: string, text: string): Promise<void>;
  /** An exclusive flock, which the kernel drops when the process dies. */
  tryLock(fd: number): boolean;
  /** False if it stopped at a child whose status `child_process` has yet to take. */
  reapOrphans(): boolean;
  findUser(nameOrUid: string): Promise<Account | undefined>;
  findGroup(name: string): Promise<number | undefined>;
  /** Neither watch keeps the process alive. `changed` must not throw. */
  watchEventsFile(path: string, changed: () => void): StopWatching;
  watchV1Oom(cgroup: string, changed: () => void): StopWatching;
}

export const systemBinding = (): SystemBinding => loadAddon();
