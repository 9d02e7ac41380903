export interface GpuGrant {
  readonly uuids: readonly string[];
  /** What keeps the container from the other GPUs. Absent if its access to them was left as it was. */
  readonly enforcement?: 'cgroup' | 'environment' | undefined;
}

/** The GPUs that a top-level container holds now. Its nested containers share this object. */
export class GpuHolding implements GpuGrant {
  #grant: GpuGrant;
  readonly #checkpoint: () => Promise<void>;

  constructor(checkpoint: () => Promise<void>, grant: GpuGrant = { uuids: [] }) {
    this.#checkpoint = checkpoint;
    this.#grant = grant;
  }

  get uuids(): readonly string[] {
    return this.#grant.uuids;
  }

  get enforcement(): GpuGrant['enforcement'] {
    return this.#grant.enforcement;
  }

  /** Nothing for a container whose access was left as it was. */
  get grant(): GpuGrant | undefined {
    return this.enforcement && this.#grant;
  }

  /** Resolves once a restart would find `grant`. On failure the earlier one stands. */
  async record(grant: GpuGrant): Promise<void> {
    const earlier = this.#grant;
    this.#grant = grant;
    try {
      await this.#checkpoint();
    } catch (error) {
      this.#grant = earlier;
      throw error;
    }
  }
}
