import type { EventEmitter } from 'node:events';
import { defer, keepingAlive } from '../common/promises.js';
import type { FrameworkEvent } from './events.js';

const EVENT_TYPES = ['offer', 'rescind', 'update', 'operation', 'executorEnded', 'closed'] as const;

interface Letter {
  /** The same for an update that is sent again, so that no more than one waits. */
  readonly key: unknown;
  readonly event: FrameworkEvent;
  /** The listeners have had it. */
  isHeard?: boolean;
}

function keyOf(event: FrameworkEvent): unknown {
  if (event.type === 'offer') return event.offer.id;
  return (event.type === 'update' && event.status.uuid) || event;
}

export interface Reader {
  readonly emitter: EventEmitter;
  /** Whether it has lost its meaning while it waited. */
  isVoid(event: FrameworkEvent): boolean;
  /** The listeners have returned, or the loop has moved on. */
  handled(event: FrameworkEvent): void;
}

/** Hands the events of one subscription to its loops and listeners, and keeps them while neither is there. */
export class Inbox {
  readonly #reader: Reader;
  readonly #unread = new Map<unknown, Letter>();
  #arrival = defer<void>();
  #loops = 0;
  #wasIterated = false;
  #hasEnded = false;

  constructor(reader: Reader) {
    this.#reader = reader;
    reader.emitter.on('newListener', () => this.#announceAll());
  }

  put(event: FrameworkEvent): void {
    if (event.type === 'rescind' && this.#takeBack(event.offerId)) return;
    const letter = { key: keyOf(event), event };
    if (this.#unread.has(letter.key)) return;
    this.#unread.set(letter.key, letter);
    this.#hasEnded = event.type === 'closed';
    this.#announce(letter);
    this.#arrival.resolve();
    this.#arrival = defer();
  }

  async *read(): AsyncGenerator<FrameworkEvent, void> {
    this.#wasIterated = true;
    this.#loops++;
    try {
      while (this.#unread.size > 0 || !this.#hasEnded) {
        const [letter] = this.#unread.values();
        if (letter) yield* this.#handOver(letter);
        else await keepingAlive(this.#arrival.promise);
      }
    } finally {
      this.#loops--;
      this.#announceAll();
    }
  }

  *#handOver({ key, event }: Letter): Generator<FrameworkEvent, void> {
    this.#unread.delete(key);
    if (this.#reader.isVoid(event)) return;
    try {
      yield event;
    } finally {
      this.#reader.handled(event);
    }
  }

  /** True if nobody has learnt of the offer. */
  #takeBack(offerId: string): boolean {
    const letter = this.#unread.get(offerId);
    if (!letter || letter.isHeard) return false;
    letter.isHeard = true;
    return this.#unread.delete(offerId);
  }

  #announceAll(): void {
    for (const letter of this.#unread.values()) this.#announce(letter);
  }

  /** Those who only listen have no use for the other types. But an offer that is dropped is never answered. */
  #isUnwanted({ type }: FrameworkEvent): boolean {
    const { emitter } = this.#reader;
    return !this.#wasIterated && type !== 'offer' && EVENT_TYPES.some((each) => emitter.listenerCount(each));
  }

  /** In a microtask of its own, so that a listener that throws interrupts nothing. */
  #announce(letter: Letter): void {
    queueMicrotask(() => {
      const { key, event } = letter;
      const { emitter, isVoid, handled } = this.#reader;
      const isNews = !letter.isHeard && emitter.listenerCount(event.type) > 0;
      letter.isHeard ||= isNews;
      const isDone =
        this.#loops === 0 && (letter.isHeard || this.#isUnwanted(event)) && this.#unread.delete(key);
      if (isNews && !isVoid(event)) emitter.emit(event.type, event);
      if (isDone) handled(event);
    });
  }
}
