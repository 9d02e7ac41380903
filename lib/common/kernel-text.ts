import { readFileSync } from 'node:fs';
import { codeOf } from './errors.js';

const SHORTAGES = ['EMFILE', 'ENFILE', 'ENOMEM'];

/** Empty if the file is not there or not ours to read. A shortage of our own says nothing of it, so that throws. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (SHORTAGES.includes(codeOf(error) ?? '')) throw error;
    return '';
  }
}
