import type { EffectiveLimits } from '../../cgroup/effective-limits.js';
import type { GpuFigure } from '../../gpu/figure.js';
import { describeReason, isReason } from '../../metrics/reasons.js';

export const HISTORY_LENGTH = 12;

/** What was used in the last interval. NaN is an absent value. */
export class TopFigures {
  cpuPercent = Number.NaN;
  memoryBytes = Number.NaN;
  readBytesPerSecond = Number.NaN;
  writeBytesPerSecond = Number.NaN;
  processes = Number.NaN;
  threads = Number.NaN;
  /** By their fields in JSON: each a number, or why there is none. */
  gpu: Readonly<Record<string, GpuFigure>> | undefined;
  readonly cpuHistory: number[] = [];

  recordCpu(cores: number): void {
    this.cpuPercent = 100 * cores;
    if (this.cpuHistory.push(this.cpuPercent) > HISTORY_LENGTH) this.cpuHistory.shift();
  }
}

/** A cgroup or a process. */
export interface TopEntry {
  /** Users' text. */
  readonly name: string;
  readonly path?: string;
  readonly pid?: number;
  readonly parent: TopEntry | undefined;
  /** With everything beneath it. */
  readonly total: TopFigures;
  /** A process by itself. */
  readonly own?: TopFigures;
  readonly limits?: EffectiveLimits;
  /** Why a figure is absent, if there is more to say than that it needs two readings. */
  whyAbsent(figure: string): string | undefined;
}

export function whyAbsent(field: string, figures: TopFigures, entry: TopEntry): string | undefined {
  const reason = figures.gpu?.[field];
  return isReason(reason) ? describeReason(reason) : entry.whyAbsent(field);
}
