import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The directory of our package.json, from lib/ or dist/. Asking Node's resolver would take milliseconds. */
export function packageRoot(): string {
  let directory = dirname(fileURLToPath(import.meta.url));
  while (directory !== dirname(directory) && !existsSync(`${directory}/package.json`))
    directory = dirname(directory);
  return directory;
}
