// The text exposition format, version 0.0.4. It is written straight into bytes: strings would be most of the cost.
import type { Snapshot } from '../../collector/collector.js';
import { cachedBy, type Family, type Labels } from '../families.js';

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const [OPEN, COMMA, CLOSE, SPACE, NEWLINE, ZERO] = [0x7b, 0x2c, 0x7d, 0x20, 0x0a, 0x30];
/** The punctuation of a line, and the longest number. */
const MOST_OTHER_BYTES = 40;

const escapeLabel = (value: string) =>
  value.replace(/[\\"\n]/g, (found) => (found === '\n' ? '\\n' : `\\${found}`));

/** Half of a surrogate pair becomes U+FFFD, so the page is always valid UTF-8. */
const encode = (text: string) => new TextEncoder().encode(text);

const encodeLabels = cachedBy((labels: Labels) =>
  encode(
    Object.entries(labels)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}="${escapeLabel(`${value}`)}"`))
      .join(),
  ),
);

const encodeFamily = cachedBy(({ name, help, kind }: Family) => ({
  name: encode(name),
  head: encode(`# HELP ${name} ${help}\n# TYPE ${name} ${kind === 'counter' ? 'counter' : 'gauge'}\n`),
}));

/** Returns where it ends. V8 keeps the strings that it makes of numbers, so whole numbers are written without one. */
function writeNumber(bytes: Buffer, start: number, value: number): number {
  if (value < 0 || !Number.isSafeInteger(value)) {
    const digits = `${value}`;
    for (let index = 0; index < digits.length; index++) bytes[start + index] = digits.charCodeAt(index);
    return start + digits.length;
  }
  let end = start + 1;
  for (let power = 10; power <= value; power *= 10) end++;
  for (let at = end, rest = value; at > start; ) {
    const tens = Math.floor(rest / 10);
    bytes[--at] = ZERO + (rest - 10 * tens);
    rest = tens;
  }
  return end;
}

/** Writes pages into one buffer that it keeps, so a page is good only until the next. */
export class PageWriter {
  #bytes = Buffer.allocUnsafeSlow(64 * 1024);
  #length = 0;
  #name = new Uint8Array();
  /** The comments of the family, until its first series. One with none is left out. */
  #head: Uint8Array | undefined;

  write(families: readonly Family[], snapshot: Snapshot): Buffer {
    this.#length = 0;
    for (const family of families) {
      ({ name: this.#name, head: this.#head } = encodeFamily(family));
      family.collect(snapshot, this.#emit);
    }
    return this.#bytes.subarray(0, this.#length);
  }

  readonly #emit = (ownerLabels: Labels, detailLabels: Labels, value: number): void => {
    if (!Number.isFinite(value)) return;
    const owner = encodeLabels(ownerLabels);
    const detail = encodeLabels(detailLabels);
    const head = this.#head;
    const name = this.#name;
    const bytes = this.#reserve(
      (head?.length ?? 0) + name.length + owner.length + detail.length + MOST_OTHER_BYTES,
    );
    let at = this.#length;
    if (head) {
      bytes.set(head, at);
      at += head.length;
      this.#head = undefined;
    }
    bytes.set(name, at);
    at += name.length;
    if (owner.length > 0) {
      bytes[at++] = OPEN;
      bytes.set(owner, at);
      at += owner.length;
    }
    if (detail.length > 0) {
      bytes[at++] = owner.length > 0 ? COMMA : OPEN;
      bytes.set(detail, at);
      at += detail.length;
    }
    if (owner.length + detail.length > 0) bytes[at++] = CLOSE;
    bytes[at++] = SPACE;
    at = writeNumber(bytes, at, value);
    bytes[at++] = NEWLINE;
    this.#length = at;
  };

  #reserve(more: number): Buffer {
    if (this.#length + more > this.#bytes.length) {
      // Pages that are never written to cost nothing, and each step leaves garbage, so the steps are large.
      const larger = Buffer.allocUnsafeSlow(4 * (this.#length + more));
      this.#bytes.copy(larger, 0, 0, this.#length);
      this.#bytes = larger;
    }
    return this.#bytes;
  }
}
