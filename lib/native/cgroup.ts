import { loadAddon } from './addon.js';

interface CgroupBinding {
  /** A line for each cgroup beneath: its inode, a space, and its path from there. It does not keep the process alive. */
  listCgroups(directory: string): Promise<string>;
  listCgroupsNow(directory: string): string;
}

export const cgroupBinding = () => loadAddon<CgroupBinding>();
