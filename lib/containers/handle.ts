import type { Readable, Writable } from 'node:stream';
import type { WorkloadTarget } from '../sampling/target.js';
import type { Termination } from './termination.js';

/** What `launch` returns. Disposing of it destroys the container, unless it was `alreadyLaunched`. */
export interface ContainerHandle extends AsyncDisposable {
  readonly id: string;
  /** The first process. */
  readonly pid: number;
  /** A container of this id was live, so nothing was launched, and this stands for that one. */
  readonly alreadyLaunched: boolean;
  /** Lets `monitor` take this handle as a target. */
  readonly target: WorkloadTarget;
  /** Only for those that were `'pipe'`. */
  readonly stdin?: Writable;
  readonly stdout?: Readable;
  readonly stderr?: Readable;
  /** These two stay with this container, and can be called at any time, even after its id is reused. */
  wait(): Promise<Termination>;
  destroy(): Promise<Termination>;
}
