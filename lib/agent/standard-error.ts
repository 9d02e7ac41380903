import { withDeadline } from '../common/deadline.js';
import { ignore } from '../common/promises.js';
import { OutputFile } from '../native/output-file.js';

const MOST_BACKLOG_BYTES = 4 * 2 ** 20;
const PATIENCE_MS = 1000;

/** Takes the log's lines without blocking, so that a reader which has stalled does not stop the agent. */
export class StandardError {
  /** Called with the number of lines that were dropped, once there is room again. */
  onDropped: (lines: number) => void = ignore;
  #file = new OutputFile(2);
  #dropped = 0;

  write(line: string): void {
    try {
      const { failure, backlogBytes } = this.#file.state;
      if (backlogBytes > MOST_BACKLOG_BYTES) {
        this.#dropped++;
        return;
      }
      // A file takes nothing after a failure, and a disk that was full may have room by now.
      if (failure) {
        this.#file.close();
        this.#file = new OutputFile(2);
      }
      this.#file.append(line);
    } catch {
      // No thread could be started.
      this.#dropped++;
      return;
    }
    const dropped = this.#dropped;
    this.#dropped = 0;
    if (dropped > 0) this.onDropped(dropped);
  }

  /** Resolves once the lines so far have been taken, or have had their chance. */
  flushed(): Promise<void> {
    return withDeadline(this.#file.flushed(), PATIENCE_MS, 'standard error').catch(ignore);
  }
}
