import { readFileSync } from 'node:fs';
import { isShortage } from './errors.js';

/** Empty if the file is not there or not ours to read. A shortage of our own says nothing of it, so that throws. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (isShortage(error)) throw error;
    return '';
  }
}
