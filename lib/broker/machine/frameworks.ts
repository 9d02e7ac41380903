import type { Capability } from '../calls.js';
import type { FrameworkEvent } from '../events.js';
import type { Cancel, Context } from './context.js';
import type { FrameworkRecord } from './records.js';

export interface Member {
  record: FrameworkRecord;
  /** Absent while it is disconnected. */
  connectionId?: string;
  cancelFailover?: Cancel;
}

const MOST_REMOVED = 1000;

/** The frameworks that the broker knows, and the way to reach each. */
export class Frameworks {
  readonly members = new Map<string, Member>();
  /** The ids that cannot subscribe again, oldest first. */
  readonly removed = new Set<string>();
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  has(frameworkId: string, capability: Capability): boolean {
    return this.members.get(frameworkId)?.record.capabilities.includes(capability) ?? false;
  }

  /** Returns whether it is connected. */
  send(frameworkId: string, event: FrameworkEvent): boolean {
    const connectionId = this.members.get(frameworkId)?.connectionId;
    if (connectionId) this.#context.emit({ type: 'send', connectionId, event });
    return connectionId !== undefined;
  }

  put(member: Member): void {
    this.members.set(member.record.id, member);
    this.#context.save('framework', member.record.id, member.record);
  }

  remove(id: string): void {
    this.members.delete(id);
    this.removed.add(id);
    this.#context.save('framework', id, null);
    this.#context.save('removed', id, { id });
    const [oldest] = this.removed;
    if (oldest === undefined || this.removed.size <= MOST_REMOVED) return;
    this.removed.delete(oldest);
    this.#context.save('removed', oldest, null);
  }
}
