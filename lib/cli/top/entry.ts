import type { EffectiveLimits } from '../../cgroup/effective-limits.js';
import type { GpuFigure } from '../../gpu/figure.js';
import { describeReason, isReason } from '../../metrics/reasons.js';

export const HISTORY_LENGTH = 12;
/** CPU clocks move at ticks of up to 10 ms, so a shorter interval would show mostly noise. */
export const SHORTEST_INTERVAL_MS = 100;

/** A figure as JSON has it. */
export const rounded = (value: number) => Math.round(value * 1000) / 1000;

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

export interface Labelling {
  readonly isFlat: boolean;
  readonly showsArguments: boolean;
}

/** What a row stands for. All its text is users' text. */
export interface TopEntry {
  readonly kind: 'cgroup' | 'process' | 'exited' | 'thread';
  readonly name: string;
  readonly user?: string;
  /** Its command line, or one for each program if it stands for many processes. */
  readonly command?: string;
  /** What is shown below the table while it is selected. */
  readonly detail: string;
  /** Its fields in JSON, besides its name and figures. Each call makes new objects. */
  readonly identity: { readonly fields: object; readonly unavailable: Record<string, string> };
  readonly path?: string;
  readonly pid?: number;
  readonly parent: TopEntry | undefined;
  /** With everything beneath it. */
  readonly total: TopFigures;
  /** A process by itself. */
  readonly own?: TopFigures;
  readonly limits?: EffectiveLimits;
  /** What the last column shows. */
  label(labelling: Labelling): string;
  /** Why a figure is absent, if there is more to say than that it needs two readings. */
  whyAbsent(figure: string): string | undefined;
}

export function whyAbsent(field: string, figures: TopFigures, entry: TopEntry): string | undefined {
  const reason = figures.gpu?.[field];
  return isReason(reason) ? describeReason(reason) : entry.whyAbsent(field);
}
