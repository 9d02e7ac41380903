import { invalidArgument } from './errors.js';
import { isRecord } from './objects.js';
import { didYouMean } from './suggest.js';

/** Refuses a misspelt option, which would otherwise be a limit silently ignored. */
export function checkOptionNames(options: unknown, known: readonly string[], what: string): void {
  if (!isRecord(options)) {
    throw invalidArgument(`${what} must be an object with any of: ${known.join(', ')}.`);
  }
  for (const name of Object.keys(options)) {
    if (known.includes(name)) continue;
    const hint = didYouMean(name, known) || ` The choices are: ${known.join(', ')}.`;
    throw invalidArgument(`"${name}" is not one of ${what}.${hint}`);
  }
}
