import { readFileSync } from 'node:fs';
import { invalidArgument, messageOf } from '../common/errors.js';

/** Editors and PowerShell add byte-order marks, and write UTF-16. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second) ? 'utf-16be' : 'utf-8';
}

export function readText(path: string, what: string): string {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw invalidArgument(`cannot read the ${what} ${path} (${messageOf(error)}).`);
  }
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw invalidArgument(`the ${what} ${path} is not UTF-8 or UTF-16 text. Save it as UTF-8.`);
  }
}
