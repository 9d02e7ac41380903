// A recorder makes so little other garbage that V8 lets 30 MiB or more of dead buffers wait for a collection.
import { MessageChannel, type MessagePort } from 'node:worker_threads';

let closedPort: MessagePort | undefined;

/** Empties every view of the array's buffer. What is transferred to a closed port is freed at once. */
export function freeNow({ buffer }: Float64Array): void {
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(null, [buffer as ArrayBuffer]);
}

/** Where the Arrow library writes. Each stream overwrites the one before. */
export class ReusedSink {
  #bytes = new Uint8Array(0);
  #length = 0;

  write(bytes: Uint8Array): void {
    const end = this.#length + bytes.length;
    if (end > this.#bytes.length) {
      const larger = new Uint8Array(2 * end);
      larger.set(this.#bytes.subarray(0, this.#length));
      this.#bytes = larger;
    }
    this.#bytes.set(bytes, this.#length);
    this.#length = end;
  }

  pad(count: number): void {
    this.write(new Uint8Array(count));
  }

  finish(): Uint8Array {
    const stream = this.#bytes.subarray(0, this.#length);
    this.#length = 0;
    return stream;
  }
}
