// What the agent's /samples stream sends. The live page loads this too.

export const STREAM_SCHEMA_VERSION = 1;

/** The first event of a stream. */
export interface Hello {
  readonly schemaVersion: number;
  readonly hostname: string;
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly intervalSeconds: number;
}

/** One reading of one workload, or its end. What could not be measured is absent. */
export interface LiveSample {
  /** Its `id` label on /metrics. */
  readonly id: string;
  /** Only a container has one. */
  readonly name?: string;
  /** In milliseconds since the epoch. */
  readonly timestamp: number;
  /** The number of the interval in which it was read. */
  readonly tick?: number;
  readonly cpuSeconds?: number;
  /** The highest rate since its last sample. */
  readonly cpuPeakCores?: number;
  readonly memoryBytes?: number;
  readonly readBytes?: number;
  readonly writeBytes?: number;
  /** How its I/O is read, which says what `writeBytes` counts. */
  readonly ioMethod?: string;
  readonly ended?: true;
}
