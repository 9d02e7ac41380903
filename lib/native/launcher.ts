import { launcherPath, loadAddon } from './addon.js';

/** One of our descriptors, or what the launcher gets instead. */
export type Descriptor = number | 'ignore' | 'pipe' | 'closed';

export interface LauncherProcess {
  readonly pid: number;
  /**
   * Calls `wrap` with our end of each pipe and the launcher's number for its own, and last with our end of the socket.
   * Those that `wrap` makes no `Socket` of are closed.
   */
  handOver(wrap: (fd: number, number: number) => void): void;
  /** Call one of these: the first when it is exiting, the second when it may live on. */
  reap(): Promise<void>;
  reapLater(): void;
}

interface LauncherBinding {
  spawnLauncher(path: string, name: string, stdio: number[], inheritEnv: boolean): Promise<LauncherProcess>;
}

const CHOICES = { ignore: -1, pipe: -2, closed: -3 };

export async function spawnLauncher(
  name: string,
  stdio: readonly Descriptor[],
  inheritEnv: boolean,
): Promise<LauncherProcess> {
  const numbers = stdio.map((choice) => (typeof choice === 'number' ? choice : CHOICES[choice]));
  return loadAddon<LauncherBinding>().spawnLauncher(launcherPath(), name, numbers, inheritEnv);
}
