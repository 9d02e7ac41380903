import { loadAddon } from './addon.js';

interface DevicesBinding {
  /** On v2: closes the first `minors` character devices of `major`, but for `open`, in one step. */
  setDeviceFilter(cgroup: string, major: number, minors: number, open: readonly number[]): Promise<void>;
  /** On v1: one write for each rule, to devices.allow or devices.deny. */
  writeDeviceRules(file: string, rules: readonly string[]): Promise<void>;
}

export const devicesBinding = (): DevicesBinding => loadAddon();
