/** A whole GPU at one moment, whoever is using it. */
export interface GpuDeviceLevels {
  /** The share of the time in which any kernel ran. It says nothing of how many cores were busy. */
  utilizationPercent?: number;
  memoryUsedBytes?: number;
  /** Less than the total minus what is used, by the driver's reserve. */
  memoryFreeBytes?: number;
  memoryTotalBytes?: number;
  /** Held by processes that cannot be matched to a pid here, such as those of another pid namespace. */
  unattributedMemoryBytes?: number;
  powerWatts?: number;
  powerLimitWatts?: number;
  temperatureCelsius?: number;
  smClockHertz?: number;
  memoryClockHertz?: number;
}

/** A whole GPU over the time for which a workload held or used it. Others' use of it is included. */
export interface GpuDeviceTotals {
  index: number;
  uuid: string;
  name?: string;
  migEnabled: boolean;
  /** A process outside the workload was seen on it. */
  shared: boolean;
  /** The time that the figures below cover. */
  measuredSeconds?: number;
  energyJoules?: number;
  meanUtilizationPercent?: number;
  peakMemoryUsedBytes?: number;
}

export interface GpuDeviceUsage extends GpuDeviceTotals, GpuDeviceLevels {
  /** Why its clocks are being held down, as in `sw_power_cap`. */
  throttleReasons?: string[];
}

/** A workload's own processes, summed over GPUs: two busy GPUs make 200 percent. */
export interface GpuUsage {
  memoryBytes?: number;
  utilizationPercent?: number;
  peakMemoryBytes?: number;
  meanUtilizationPercent?: number;
  /** The GPUs that it was granted or was seen to use. */
  devices?: GpuDeviceUsage[];
}
