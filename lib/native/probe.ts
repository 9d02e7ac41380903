import { loadAddon } from './addon.js';
import type { RowLayout, SourceSpec, TargetStatus } from './source.js';

export type ProbeHandle = { readonly brand: 'ProbeHandle' };

/** What one probe found besides its own numbers. A family is given by its index in the layout. */
export interface ProbeRemarks {
  readonly hasEnded?: true;
  /** Only if it differs from the last. */
  readonly status?: TargetStatus;
  readonly children?: readonly {
    family: number;
    key: number;
    name: string;
    pid?: number;
    values: number[];
  }[];
  /** The families that could not be listed. */
  readonly unlisted?: readonly number[];
}

export interface ProbeBatch {
  /** The columns of each probe in turn. NaN is absent. */
  readonly values: Float64Array;
  readonly remarks: readonly (ProbeRemarks | undefined)[];
}

interface ProbeBinding {
  openProbe(layout: RowLayout, sources: readonly SourceSpec[]): ProbeHandle;
  /**
   * Each batch is one job for a thread. It is quickest if each cgroup comes before those beneath it. A probe
   * takes one read at a time.
   */
  readProbes(batches: readonly (readonly ProbeHandle[])[], keepsAlive: boolean): Promise<ProbeBatch>[];
  closeProbe(probe: ProbeHandle): void;
}

export const probeBinding = () => loadAddon<ProbeBinding>();
