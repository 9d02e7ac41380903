import type { Option } from 'commander';
import { invalidArgument } from '../../common/errors.js';

/** No argument can hold it. */
export const VALUE_SEPARATOR = '\0';

/**
 * Commander gives an option one value or all that follow, but hyperfine's -P takes three and -L two, and its
 * --ignore-failure takes one only after `=`. This rewrites them as options of one value.
 */
export function foldArguments(words: readonly string[], options: readonly Option[]): string[] {
  const folded: string[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === '--') return [...folded, word, ...rest];
    folded.push(word.replace(/^(--ignore-failure|-i)=/, '--ignore-exit-codes='));
    const option = options.find(({ short, long }) => word === short || word === long);
    const count = /<(.*)>/.exec(option?.flags ?? '')?.[1]?.split(' ').length ?? 0;
    if (count > 1 && rest.length < count) throw invalidArgument(`${option?.flags} takes ${count} values.`);
    if (count > 0 && rest.length > 0) folded.push(rest.splice(0, count).join(VALUE_SEPARATOR));
  }
  return folded;
}
