import { Writable } from 'node:stream';
import { writeError } from './output.js';

/**
 * Node opens `process.stderr` when it first closes any socket. That makes a pipe non-blocking, under a command that
 * shares it and may be running. This puts a stream that only writes in its place.
 */
export function shareStderr(): void {
  const value = new Writable({
    write(chunk, _encoding, done) {
      writeError(`${chunk}`);
      done();
    },
  });
  Object.defineProperty(process, 'stderr', { value });
}
