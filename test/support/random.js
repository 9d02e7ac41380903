import { createHash } from 'node:crypto';

/** Gives whole numbers from 0 to below `bound`, the same ones for the same seed. */
export function seededRandom(seed) {
  let count = 0;
  return (bound) => createHash('sha256').update(`${seed}:${count++}`).digest().readUInt32LE() % bound;
}
