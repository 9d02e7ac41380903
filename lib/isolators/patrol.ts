const SHORTEST_PAUSE_MS = 250;
/** With many members, rounds come less often, so that their cost stays bounded. */
const PAUSE_PER_MEMBER_MS = 5;

/** Looks at each member in turn, a few times a second, for changes that the kernel does not announce. */
export class Patrol<Member> {
  readonly #members = new Set<Member>();
  readonly #visit: (member: Member) => Promise<boolean>;
  #timer: NodeJS.Timeout | undefined;
  #current: { member: Member; visit: Promise<boolean> } | undefined;

  /** `visit` says whether to come again, and must not reject. */
  constructor(visit: (member: Member) => Promise<boolean>) {
    this.#visit = visit;
  }

  add(member: Member): void {
    this.#members.add(member);
    this.#schedule();
  }

  /** Returns the visit to it that is under way, if any. */
  remove(member: Member): Promise<unknown> | undefined {
    this.#members.delete(member);
    return this.#current?.member === member ? this.#current.visit : undefined;
  }

  #schedule(): void {
    const pauseMs = Math.max(SHORTEST_PAUSE_MS, PAUSE_PER_MEMBER_MS * this.#members.size);
    this.#timer ??= setTimeout(() => void this.#goRound(), pauseMs).unref();
  }

  async #goRound(): Promise<void> {
    for (const member of this.#members) {
      this.#current = { member, visit: this.#visit(member) };
      if (!(await this.#current.visit)) this.#members.delete(member);
    }
    this.#current = undefined;
    this.#timer = undefined;
    if (this.#members.size > 0) this.#schedule();
  }
}
